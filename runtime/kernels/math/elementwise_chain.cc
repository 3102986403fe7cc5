#include "runtime/kernels/math/elementwise_chain.h"

#include "base/status.h"
#include "runtime/cpu/thread_group.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/unary.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

constexpr int64_t kTileFloats = 1024;
constexpr int64_t kShortPeriod = 256;
constexpr int64_t kShortestSegment = 32;
constexpr size_t kMaxChainValues = 3 * kMaxElementwiseLinks;

// How an operand lies under the result. Over each `segment` of the result's elements, the same
// `period` of its own repeat. So a bias has one segment, and a gate has one for each image.
struct Repetition {
  // Returns nothing if it broadcasts in another way.
  static std::optional<Repetition> Of(const Shape& own, const Shape& whole) {
    const auto size_at = [&](size_t axis) {
      return axis + own.size() < whole.size() ? 1 : own[axis + own.size() - whole.size()];
    };
    Repetition found;
    size_t axis = whole.size();
    for (; axis > 0 && size_at(axis - 1) == whole[axis - 1]; --axis)
      found.period *= whole[axis - 1];
    found.segment = found.period;
    for (; axis > 0 && size_at(axis - 1) == 1; --axis) found.segment *= whole[axis - 1];
    if (axis > 0 && found.segment < kShortestSegment) return std::nullopt;
    for (; axis > 0; --axis) {
      if (size_at(axis - 1) != whole[axis - 1]) return std::nullopt;
    }
    found.stride = found.period;
    return found;
  }

  // A short period is written out again and again, to fill a tile.
  bool is_tiled() const { return period > 1 && period < kShortPeriod && period < segment; }

  int64_t period = 1;
  int64_t segment = 1;
  int64_t first = 0;   // Where the first segment's elements are in the operand's tensor.
  int64_t stride = 1;  // How much further on each next segment's are.
};

// The part of a tensor that a SplitInput stands for.
struct SplitPart {
  int axis;
  int64_t first;
};

// An input, or a link's result.
struct ChainValue {
  const Shape& shape() const {
    return tensor != nullptr && !part ? tensor->shape() : planned_shape;
  }

  // Makes `tensor` hold just this value.
  absl::Status CopyOutPart() {
    if (!part) return absl::OkStatus();
    ASSIGN_OR_RETURN(made,
                     SlicedAlong(*tensor, part->axis, part->first, planned_shape[part->axis]));
    tensor = &made;
    part.reset();
    repetition.reset();
    return absl::OkStatus();
  }

  // Lets the tiles read a part in place, if it has the result's shape and lies in long runs.
  absl::Status PlacePart(const Shape& whole) {
    if (planned_shape != whole || Product(whole) == 0) return CopyOutPart();
    const int64_t slice = Product(Dims(whole, part->axis + 1));
    const int64_t run = whole[part->axis] * slice;
    if (run < kShortestSegment) return CopyOutPart();
    repetition = {run, run, part->first * slice, tensor->dim(part->axis) * slice};
    return absl::OkStatus();
  }

  const Tensor* tensor = nullptr;  // Null for a result that is made a tile at a time.
  Shape planned_shape;
  Tensor made;
  std::optional<SplitPart> part;         // If it is set, the value is only this part of `tensor`.
  std::optional<Repetition> repetition;  // Set for a tensor that the tiles read.
};

class ElementwiseChain final : public Kernel {
 public:
  ElementwiseChain(std::vector<ElementwiseLink> links, std::vector<SplitInput> splits)
      : links_(std::move(links)), splits_(std::move(splits)) {}

  absl::Status Compute(KernelContext& context) const override {
    const size_t inputs = context.input_count();
    absl::InlinedVector<ChainValue, 8> values(inputs + links_.size());
    for (size_t i = 0; i < inputs; ++i) values[i].tensor = &context.input(static_cast<int>(i));
    RETURN_IF_ERROR(FindParts(std::span(values)));
    RETURN_IF_ERROR(FindShapes(std::span(values)));
    const Shape shape = values.back().shape();
    ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
    for (const SplitInput& split : splits_) RETURN_IF_ERROR(values[split.input].PlacePart(shape));
    // A link whose result is smaller, such as a gate's sigmoid, is not worth repeating.
    for (size_t i = 0; i < links_.size(); ++i) {
      const auto& [x, y] = links_[i].operands;
      if (size > 0 && Product(values[inputs + i].shape()) == size) {
        if (FindRepetition(values[x], shape) && FindRepetition(values[y], shape)) continue;
        RETURN_IF_ERROR(Materialize(std::span(values), 0, i));
      }
      RETURN_IF_ERROR(Materialize(std::span(values), i, i + 1));
    }
    if (values.back().tensor != nullptr) return context.SetOutput(0, std::move(values.back().made));
    for (size_t i = 0; i < links_.size(); ++i) {
      if (values[inputs + i].tensor != nullptr) continue;
      for (const size_t operand : links_[i].operands) FindRepetition(values[operand], shape);
    }

    const ThreadGroup workers(context.step().threads(), size / 2);
    ASSIGN_OR_RETURN(Tensor scratch,
                     Tensor::Allocate(DType::kFloat, {workers.size(), std::ssize(values),
                                                      kTileFloats + kShortPeriod}));
    ASSIGN_OR_RETURN(Tensor* const out, context.ReuseInputOrAllocate(shape));
    workers.ParallelForWithThreadIndex(size, [&](int64_t begin, int64_t end, int thread) {
      RunTiles(values, begin, end,
               scratch.mutable_values<float>().data() + thread * scratch.dim(1) * scratch.dim(2),
               out->mutable_values<float>().data());
    });
    return absl::OkStatus();
  }

 private:
  static bool FindRepetition(ChainValue& value, const Shape& whole) {
    if (value.tensor == nullptr || value.repetition) return true;
    value.repetition = Repetition::Of(value.shape(), whole);
    return value.repetition.has_value();
  }

  absl::Status FindParts(std::span<ChainValue> values) const {
    for (const auto& [input, split, given_axis, output] : splits_) {
      ChainValue& value = values[input];
      const int count = static_cast<int>(split->outputs.size());
      const absl::StatusOr<int> axis = ResolveSplitAxis(*value.tensor, given_axis, count);
      if (!axis.ok()) return split->Blame(axis.status());
      value.planned_shape = value.tensor->shape();
      value.planned_shape[*axis] /= count;
      value.part = {*axis, output * value.planned_shape[*axis]};
    }
    return absl::OkStatus();
  }

  absl::Status FindShapes(std::span<ChainValue> values) const {
    ChainValue* result = &values[values.size() - links_.size()];
    for (const ElementwiseLink& link : links_) {
      const Shape& x = values[link.operands[0]].shape();
      const Shape& y = values[link.operands[1]].shape();
      std::optional<Shape> shape = x == y ? x : BroadcastShape(x, y);
      const absl::Status status = shape ? CountElements(*shape).status() : IncompatibleShapes(x, y);
      if (!shape || !status.ok())
        return &link == &links_.back() ? status : link.node->Blame(status);
      result++->planned_shape = *std::move(shape);
    }
    return absl::OkStatus();
  }

  // Gives each of those links' results a tensor, unless it has one.
  absl::Status Materialize(std::span<ChainValue> values, size_t begin, size_t end) const {
    for (size_t i = begin; i < end; ++i) {
      const ElementwiseLink& link = links_[i];
      ChainValue& result = values[values.size() - links_.size() + i];
      if (result.tensor != nullptr) continue;
      ASSIGN_OR_RETURN(result.made, Tensor::Allocate(DType::kFloat, result.planned_shape));
      result.tensor = &result.made;
      for (const size_t operand : link.operands) RETURN_IF_ERROR(values[operand].CopyOutPart());
      const Tensor& x = *values[link.operands[0]].tensor;
      const Tensor& y = *values[link.operands[1]].tensor;
      if (!link.op) {
        MapTensor(link.map, x, result.made, /*threads=*/1);
        continue;
      }
      const size_t rank = result.planned_shape.size();
      WalkStrided(result.planned_shape, BroadcastStrides(x.shape(), rank),
                  BroadcastStrides(y.shape(), rank), [&, op = *link.op](const Stretch& row) {
                    CombineFloats(op, x.values<float>().data() + row.offsets[0], row.strides[0],
                                  y.values<float>().data() + row.offsets[1], row.strides[1],
                                  result.made.mutable_values<float>().data() + row.position,
                                  row.length);
                  });
    }
    return absl::OkStatus();
  }

  void RunTiles(std::span<const ChainValue> values, int64_t begin, int64_t end, float* scratch,
                float* out) const {
    const size_t inputs = values.size() - links_.size();
    const auto room = [&](size_t i) { return scratch + i * (kTileFloats + kShortPeriod); };
    std::array<const float*, kMaxChainValues> tiles;
    std::array<int64_t, kMaxChainValues> steps;
    for (int64_t at = begin, length = 0; at < end; at += length) {
      length = std::min(end - at, kTileFloats);
      for (size_t i = 0; i < values.size(); ++i) {
        const std::optional<Repetition>& repetition = values[i].repetition;
        if (!repetition) continue;
        const float* const own = values[i].tensor->values<float>().data() + repetition->first +
                                 at / repetition->segment * repetition->stride;
        const int64_t place = at % repetition->segment;
        const int64_t phase = place % repetition->period;
        const bool is_tiled = repetition->is_tiled();
        if (is_tiled && (at == begin || place == 0)) {
          const int64_t copies = std::min(repetition->segment, kTileFloats + kShortPeriod);
          for (int64_t k = 0; k < copies; k += repetition->period)
            std::copy_n(own, std::min(repetition->period, copies - k), room(i) + k);
        }
        tiles[i] = (is_tiled ? room(i) : own) + phase;
        steps[i] = repetition->period > 1 ? 1 : 0;
        length = std::min(length, is_tiled || repetition->period == 1 ? repetition->segment - place
                                                                      : repetition->period - phase);
      }
      for (size_t i = inputs; i < values.size(); ++i) {
        if (values[i].tensor != nullptr) continue;
        const auto& [node, op, map, operands] = links_[i - inputs];
        const auto [x, y] = operands;
        float* const to = i + 1 == values.size() ? out + at : room(i);
        op ? CombineFloats(*op, tiles[x], steps[x], tiles[y], steps[y], to, length)
           : MapFloats(map, tiles[x], to, length);
        tiles[i] = to;
        steps[i] = 1;
      }
    }
  }

  const std::vector<ElementwiseLink> links_;
  const std::vector<SplitInput> splits_;
};

}  // namespace

KernelOr CreateElementwiseChain(std::vector<ElementwiseLink> links,
                                std::vector<SplitInput> splits) {
  return std::make_unique<ElementwiseChain>(std::move(links), std::move(splits));
}

}  // namespace graphtap
