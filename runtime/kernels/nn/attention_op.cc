// Scaled dot-product attention in one op, with the transposes around it. It works on a few queries
// at a time, so their scores stay in the cache, and take no memory that grows with the square of
// the length.

#include <numeric>

#include "base/status.h"
#include "runtime/cpu/gemm.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/axis_order.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

constexpr int64_t kQueriesAtOnce = 36;

// Returns the order that an attribute gives, or the axes as they are if it is empty.
absl::StatusOr<Shape> CheckOrder(const std::vector<int64_t>& given, size_t rank) {
  if (given.empty()) return AllAxes(rank);
  if (IsAxisOrder(given, rank)) return Shape(given.begin(), given.end());
  return InvalidArgument("transpose expects a vector of size ", rank, " with each axis once");
}

// A batch of matrices that lies in a tensor in any order. An axis of size 1 broadcasts.
struct Matrices {
  static absl::StatusOr<Matrices> Of(const Tensor& tensor, const std::vector<int64_t>& given) {
    ASSIGN_OR_RETURN(const Shape order, CheckOrder(given, tensor.rank()));
    const Shape whole = BroadcastStrides(tensor.shape(), tensor.rank());
    Matrices all{tensor.values<float>().data()};
    for (const int64_t axis : order) {
      all.shape.push_back(tensor.shape()[axis]);
      all.strides.push_back(whole[axis]);
    }
    return all;
  }

  int64_t rows() const { return shape.end()[-2]; }
  int64_t columns() const { return shape.back(); }
  int64_t row_stride() const { return strides.end()[-2]; }
  Shape batch() const { return {shape.begin(), shape.end() - 2}; }

  // Returns where the matrix at that place in a larger batch starts.
  int64_t OffsetOf(int64_t index, const Shape& whole_batch) const {
    int64_t offset = 0;
    for (size_t back = 1; back + 2 <= shape.size(); ++back) {
      const int64_t size = whole_batch[whole_batch.size() - back];
      offset += index % size * strides[strides.size() - 2 - back];
      index /= size;
    }
    return offset;
  }

  const float* values = nullptr;
  Shape shape;
  Shape strides;
};

// One step's work. `keys` has a column for each key, and `values` a row.
struct AttentionTask {
  // An error names the node of the graph that would have failed, unless that is the last.
  absl::Status FindShapes(const std::string& product_node, const std::string& mask_node) {
    if (std::min({queries.shape.size(), keys.shape.size(), values.shape.size()}) < 2)
      return InvalidArgument("the queries, keys and values must each have two axes or more");
    std::optional<Shape> scores = BroadcastShape(queries.batch(), keys.batch());
    if (!scores || queries.columns() != keys.rows())
      return Within("node '" + product_node + "'", IncompatibleShapes(queries.shape, keys.shape));
    scores->insert(scores->end(), {queries.rows(), keys.columns()});
    const std::optional<Shape> masked = BroadcastShape(*scores, mask.shape);
    if (!masked) return Within("node '" + mask_node + "'", IncompatibleShapes(*scores, mask.shape));
    for (; mask.shape.size() < 2; mask.strides.insert(mask.strides.begin(), 0))
      mask.shape.insert(mask.shape.begin(), 1);
    const auto all = BroadcastShape({masked->begin(), masked->end() - 2}, values.batch());
    if (!all || masked->back() != values.rows()) return IncompatibleShapes(*masked, values.shape);
    batch = *all;
    query_count = masked->end()[-2];
    return absl::OkStatus();
  }

  int64_t key_count() const { return values.rows(); }
  int64_t blocks() const { return (query_count + kQueriesAtOnce - 1) / kQueriesAtOnce; }

  // In the order in which Run() uses the scratch memory.
  std::array<int64_t, 6> ScratchSizes() const {
    std::array<int64_t, 6> sizes = {keys.rows() * PackedColumns(key_count()),
                                    key_count() * PackedColumns(values.columns()),
                                    kQueriesAtOnce * keys.rows(),
                                    kQueriesAtOnce * key_count(),
                                    kQueriesAtOnce * values.columns(),
                                    key_count()};
    for (int64_t& size : sizes) size = (size + 15) / 16 * 16;  // Each starts a cache line.
    return sizes;
  }

  // Turns a row of scores into weights that add up to 1.
  void TakeSoftmax(float* scores, const float* row_of_mask, float* spare) const {
    const int64_t step = mask.strides.back();
    if (step > 1) CopyFloats(row_of_mask, spare, {1, 0, 0}, {key_count(), step, 1});
    const float total = ExponentiateScores(
        scores, key_count(), scale, step > 1 ? spare : row_of_mask, std::min<int64_t>(step, 1));
    if (zeroes_nans && std::isnan(total)) {
      std::fill_n(scores, key_count(), 0);
    } else {
      Scale(scores, key_count(), 1 / total);
    }
  }

  // Each factor is applied where the graph has it, so that nothing overflows that would not have.
  static void Scale(float* values, int64_t count, float factor) {
    if (factor != 1) CombineFloats(FloatOp::kMultiply, values, 1, &factor, 0, values, count);
  }

  // Does some blocks of queries, counted through the whole batch.
  void Run(int64_t begin, int64_t end, float* scratch, float* out) const {
    std::array<float*, 6> parts{};
    std::ranges::transform(ScratchSizes(), parts.begin(),
                           [&](int64_t size) { return std::exchange(scratch, scratch + size); });
    const auto [key_memory, value_memory, query_block, scores, sums, spare] = parts;
    const int64_t depth = keys.rows();
    const int64_t width = values.columns();
    PackedMatrix packed_keys;
    PackedMatrix packed_values;
    for (int64_t block = begin; block < end; ++block) {
      const int64_t first = block % blocks() * kQueriesAtOnce;
      const int64_t count = std::min(kQueriesAtOnce, query_count - first);
      const auto offset = [&](const Matrices& all, int64_t row) {
        return all.OffsetOf(block / blocks(), batch) + row * all.row_stride();
      };
      const auto pack = [&](const Matrices& all, int64_t columns, float* memory) {
        return PackMatrix({all.values + offset(all, 0), all.rows(), columns, all.row_stride(),
                           all.strides.back()},
                          memory);
      };
      if (block == begin || first == 0) {
        packed_keys = pack(keys, key_count(), key_memory);
        Scale(key_memory, std::ssize(packed_keys.panels), key_scale);
        packed_values = pack(values, width, value_memory);
      }
      if (depth > 0) {
        CopyFloats(queries.values + offset(queries, first), query_block,
                   {count, queries.row_stride(), depth}, {depth, queries.strides.back(), 1});
      }
      Scale(query_block, count * depth, query_scale);
      MultiplyPacked(query_block, count, packed_keys, {}, scores, ThreadGroup());
      const float* const masks = mask.values + offset(mask, first);
      for (int64_t row = 0; row < count; ++row)
        TakeSoftmax(scores + row * key_count(), masks + row * mask.row_stride(), spare);
      MultiplyPacked(scores, count, packed_values, {}, sums, ThreadGroup());
      CopyFloats(sums, out + offset(results, first), {count, width, results.row_stride()},
                 {width, 1, results.strides.back()});
    }
  }

  Matrices queries;
  Matrices keys;
  Matrices values;
  Matrices mask;
  float query_scale = 1;
  float key_scale = 1;
  float scale = 1;
  bool zeroes_nans = false;
  Shape batch;
  int64_t query_count = 0;
  Matrices results;
};

class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(const Node& node)
      : orders_{node.Get<Order>("query_order"), node.Get<Order>("key_order"),
                node.Get<Order>("value_order"), node.Get<Order>("output_order")},
        product_node_(node.Get<std::string>("product_node")),
        mask_node_(node.Get<std::string>("mask_node")),
        query_scale_(node.Get<float>("query_scale")),
        key_scale_(node.Get<float>("key_scale")),
        scale_(node.Get<float>("scale")),
        has_keys_in_rows_(node.Get<bool>("adj_y")),
        zeroes_nans_(node.Get<bool>("zeroes_nans")) {}

  absl::Status Compute(KernelContext& context) const override {
    AttentionTask task{.query_scale = query_scale_,
                       .key_scale = key_scale_,
                       .scale = scale_,
                       .zeroes_nans = zeroes_nans_};
    ASSIGN_OR_RETURN(task.queries, Matrices::Of(context.input(0), orders_[0]));
    ASSIGN_OR_RETURN(task.keys, Matrices::Of(context.input(1), orders_[1]));
    ASSIGN_OR_RETURN(task.values, Matrices::Of(context.input(2), orders_[2]));
    ASSIGN_OR_RETURN(task.mask, Matrices::Of(context.input(3), {}));
    for (Shape* const list : {&task.keys.shape, &task.keys.strides}) {
      if (has_keys_in_rows_ && list->size() >= 2) std::swap(list->back(), list->end()[-2]);
    }
    RETURN_IF_ERROR(task.FindShapes(product_node_, mask_node_));
    ASSIGN_OR_RETURN(Tensor* const out, AllocateResults(context, task));
    if (out->size() == 0 || task.key_count() == 0) {
      std::ranges::fill(out->mutable_values<float>(), 0);
      return absl::OkStatus();
    }
    const int64_t matrices = Product(task.batch);
    const ThreadGroup workers(context.step().threads(),
                              ProductWork(matrices * task.query_count, task.key_count(),
                                          task.keys.rows() + task.values.columns()));
    const std::array<int64_t, 6> sizes = task.ScratchSizes();
    ASSIGN_OR_RETURN(
        Tensor scratch,
        Tensor::Allocate(DType::kFloat, {workers.size(), std::reduce(sizes.begin(), sizes.end())}));
    workers.ParallelForWithThreadIndex(
        matrices * task.blocks(), [&](int64_t begin, int64_t end, int thread) {
          task.Run(begin, end, scratch.mutable_values<float>().data() + thread * scratch.dim(1),
                   out->mutable_values<float>().data());
        });
    return absl::OkStatus();
  }

 private:
  using Order = std::vector<int64_t>;

  absl::StatusOr<Tensor*> AllocateResults(KernelContext& context, AttentionTask& task) const {
    Matrices& results = task.results;
    results.shape = task.batch;
    results.shape.insert(results.shape.end(), {task.query_count, task.values.columns()});
    ASSIGN_OR_RETURN(const Shape order, CheckOrder(orders_[3], results.shape.size()));
    Shape stored;
    for (const int64_t axis : order) stored.push_back(results.shape[axis]);
    ASSIGN_OR_RETURN(Tensor* const out, context.AllocateOutput(0, stored));
    results.strides.resize(order.size());
    const View whole = RowMajor(stored);
    for (size_t i = 0; i < order.size(); ++i) results.strides[order[i]] = whole.strides[i];
    return out;
  }

  const std::array<Order, 4> orders_;
  const std::string product_node_;
  const std::string mask_node_;
  const float query_scale_;
  const float key_scale_;
  const float scale_;
  const bool has_keys_in_rows_;
  const bool zeroes_nans_;
};

}  // namespace

void RegisterAttentionOp(Registry& registry) {
  registry.Add(
      PureOp("_Attention(query: float, key: float, value: float, mask: float) -> (output: float); "
             "query_order: ints?, key_order: ints?, value_order: ints?, output_order: ints?, "
             "product_node: string?, mask_node: string?, query_scale=1.0, key_scale=1.0, "
             "scale=1.0, adj_y=false, zeroes_nans=false"),
      [](const KernelSetup& setup) -> KernelOr {
        return std::make_unique<AttentionKernel>(setup.node);
      });
}

}  // namespace graphtap
