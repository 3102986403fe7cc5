// Ops that find elements by their values.

#include <cmath>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "base/status.h"
#include "runtime/kernels/array/blocks.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// A stand-in for each element, so that sorting and hashing are compiled once for all dtypes.
class Keys {
 public:
  static absl::StatusOr<Keys> OfNumbers(const Tensor& tensor) {
    ASSIGN_OR_RETURN(Tensor keys, Tensor::Allocate(DType::kUint64, tensor.shape()));
    const bool known = Dispatch(kRealTypes + kBoolType, tensor.dtype(), [&]<typename T>() {
      std::ranges::transform(tensor.values<T>(), keys.mutable_values<uint64_t>().begin(),
                             [](T value) { return Key(Widen(value)); });
    });
    if (!known) return NoKernelFor(tensor.dtype());
    return Keys(std::move(keys), IsOneOf(kFloatTypes, tensor.dtype()));
  }

  static absl::StatusOr<Keys> OfNumbersOrStrings(const Tensor& tensor) {
    if (tensor.dtype() == DType::kString) return Keys(tensor, false);
    return OfNumbers(tensor);
  }

  // Returns keys that are ordered as the numbers are, with NaN last.
  const uint64_t* ranks() const { return keys_.values<uint64_t>().data(); }

  // Returns bytes that are equal where the elements are, except for NaN.
  absl::string_view identity(int64_t i) const {
    if (keys_.dtype() == DType::kString) return keys_.values<std::string>()[i];
    return {keys_.data() + i * sizeof(uint64_t), sizeof(uint64_t)};
  }

  bool is_nan(int64_t i) const { return is_float_ && ranks()[i] == kNan; }

 private:
  static constexpr uint64_t kSign = uint64_t{1} << 63;
  static constexpr uint64_t kNan = ~uint64_t{0};

  Keys(Tensor keys, bool is_float) : keys_(std::move(keys)), is_float_(is_float) {}

  template <typename T>
  static uint64_t Key(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto bits = std::bit_cast<uint64_t>(value + 0.0);  // The sum turns -0 into 0.
      if (std::isnan(value)) return kNan;
      return bits >= kSign ? ~bits : bits | kSign;
    } else {
      return static_cast<uint64_t>(int64_t{0} + value) ^ (std::is_signed_v<T> ? kSign : 0);
    }
  }

  Tensor keys_;
  bool is_float_;
};

absl::Status Where(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(Tensor mask, Tensor::Allocate(DType::kBool, input.shape()));
  const std::span<bool> is_set = mask.mutable_values<bool>();
  const bool known = Dispatch(kNumberTypes + kBoolType, input.dtype(), [&]<typename T>() {
    std::ranges::transform(input.values<T>(), is_set.begin(),
                           [](T value) { return Widen(value) != Widened<T>(); });
  });
  if (!known) return NoKernelFor(input.dtype());
  ASSIGN_OR_RETURN(Tensor* const output,
                   context.AllocateOutput(0, {std::ranges::count(is_set, true), input.rank()}));
  int64_t* next = output->mutable_values<int64_t>().data();
  Shape index(input.rank());
  for (const bool found : is_set) {
    if (found) next = std::ranges::copy(index, next).out;
    Advance(index, input.shape());
  }
  return absl::OkStatus();
}

// Returns the first `count` of `all`.
absl::StatusOr<Indices> Leading(const Indices& all, int64_t count) {
  ASSIGN_OR_RETURN(const Tensor leading, SlicedAlong(all.tensor(), 0, 0, count));
  return Indices::Read(leading);
}

absl::Status Unique(KernelContext& context) {
  const Tensor& x = context.input(0);
  RETURN_IF_ERROR(CheckRank(x, 1, "x"));
  ASSIGN_OR_RETURN(const Keys keys, Keys::OfNumbersOrStrings(x));
  ASSIGN_OR_RETURN(Indices ids, Indices::Zeros(x.shape()));
  ASSIGN_OR_RETURN(Indices firsts, Indices::Zeros(x.shape()));
  absl::flat_hash_map<absl::string_view, int64_t> seen;
  int64_t count = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t id =
        keys.is_nan(i) ? count : seen.try_emplace(keys.identity(i), count).first->second;
    ids.mutable_data()[i] = id;
    if (id == count) firsts.mutable_data()[count++] = i;
  }
  ASSIGN_OR_RETURN(firsts, Leading(firsts, count));
  RETURN_IF_ERROR(context.SetOutput(0, Gathered(x, firsts)));
  RETURN_IF_ERROR(SetIndices(context, 1, ids));
  if (context.node().outputs.size() == 2) return absl::OkStatus();
  ASSIGN_OR_RETURN(Indices counts, Indices::Zeros({count}));
  for (const int64_t id : ids) ++counts.mutable_data()[id];
  return SetIndices(context, 2, counts);
}

absl::Status ListDiff(KernelContext& context) {
  const Tensor& x = context.input(0);
  const Tensor& y = context.input(1);
  RETURN_IF_ERROR(CheckRank(x, 1, "x"));
  RETURN_IF_ERROR(CheckRank(y, 1, "y"));
  ASSIGN_OR_RETURN(const Keys x_keys, Keys::OfNumbersOrStrings(x));
  ASSIGN_OR_RETURN(const Keys y_keys, Keys::OfNumbersOrStrings(y));
  absl::flat_hash_map<absl::string_view, int64_t> removed;
  for (int64_t i = 0; i < y.size(); ++i) removed.try_emplace(y_keys.identity(i), i);
  ASSIGN_OR_RETURN(Indices kept, Indices::Zeros(x.shape()));
  int64_t count = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x_keys.is_nan(i) || !removed.contains(x_keys.identity(i))) kept.mutable_data()[count++] = i;
  }
  ASSIGN_OR_RETURN(kept, Leading(kept, count));
  RETURN_IF_ERROR(context.SetOutput(0, Gathered(x, kept)));
  return SetIndices(context, 1, kept);
}

// The result is always sorted, which is one of the orders that `sorted=false` allows.
absl::Status TopK(KernelContext& context) {
  const Tensor& input = context.input(0);
  ASSIGN_OR_RETURN(const int64_t k, ReadCount(context.input(1), "k"));
  RETURN_IF_ERROR(CheckMinRank(input, 1, "input"));
  const int64_t width = input.dim(-1);
  if (width < k) {
    return InvalidArgument("input must have at least k columns. Had ", width, ", needed ", k);
  }
  Shape shape = input.shape();
  shape.back() = k;
  ASSIGN_OR_RETURN(const Keys keys, Keys::OfNumbers(input));
  ASSIGN_OR_RETURN(Indices best, Indices::Zeros(std::move(shape)));
  ASSIGN_OR_RETURN(Indices columns, Indices::Zeros({best.size() == 0 ? 0 : width}));
  int64_t* const order = columns.mutable_data();
  for (int64_t row = 0; row * k < best.size(); ++row) {
    const uint64_t* const ranks = keys.ranks() + row * width;
    std::iota(order, order + width, int64_t{0});
    std::partial_sort(order, order + k, order + width, [ranks](int64_t a, int64_t b) {
      return ranks[a] != ranks[b] ? ranks[a] > ranks[b] : a < b;
    });
    std::copy_n(order, k, best.mutable_data() + row * k);
  }
  RETURN_IF_ERROR(context.SetOutput(0, Gathered(input, best, input.rank() - 1, input.rank() - 1)));
  return SetIndices(context, 1, best);
}

absl::Status InTopK(KernelContext& context) {
  const Tensor& predictions = context.input(0);
  RETURN_IF_ERROR(CheckRank(predictions, 2, "predictions"));
  ASSIGN_OR_RETURN(const Indices targets, Indices::Read(context.input(1), 1, "targets"));
  RETURN_IF_ERROR(CheckStartsWith(predictions, targets.shape(), "targets"));
  ASSIGN_OR_RETURN(const int64_t k, ReadIndex(context.input(2), "k"));
  ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, targets.shape()));
  const int64_t width = predictions.dim(1);
  for (int64_t i = 0; i < targets.size(); ++i) {
    const std::span<const float> row = predictions.values<float>().subspan(i * width, width);
    const auto beats_target = [&](float score) { return score > row[targets[i]]; };
    output->mutable_values<bool>()[i] =
        targets[i] >= 0 && targets[i] < width &&
        std::ranges::all_of(
            row, [](float score) { return std::isfinite(score); }) &&
        std::ranges::count_if(row, beats_target) < k;
  }
  return absl::OkStatus();
}

absl::Status SearchSorted(KernelContext& context, bool is_upper) {
  const Tensor& sorted = context.input(0);
  const Tensor& values = context.input(1);
  RETURN_IF_ERROR(CheckRank(sorted, 2, "sorted_inputs"));
  RETURN_IF_ERROR(CheckRank(values, 2, "values"));
  if (sorted.dim(0) != values.dim(0)) {
    return InvalidArgument("Leading dim_size of both tensors must match.");
  }
  ASSIGN_OR_RETURN(const Keys sorted_keys, Keys::OfNumbers(sorted));
  ASSIGN_OR_RETURN(const Keys keys, Keys::OfNumbers(values));
  ASSIGN_OR_RETURN(Indices places, Indices::Zeros(values.shape()));
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!is_upper && keys.is_nan(i)) continue;  // Nothing is less than NaN.
    const uint64_t* const row = sorted_keys.ranks() + i / values.dim(1) * sorted.dim(1);
    const uint64_t key = keys.ranks()[i];
    const auto is_before = [=](uint64_t other) { return is_upper ? other <= key : other < key; };
    places.mutable_data()[i] = std::partition_point(row, row + sorted.dim(1), is_before) - row;
  }
  return SetIndices(context, 0, places);
}

KernelOr CreateBucketize(const KernelSetup& setup) {
  const DType dtype = setup.node.input_dtypes[0];
  if (!IsOneOf(kRealTypes, dtype)) return NoKernelFor(dtype);
  const auto boundaries = setup.node.Get<std::vector<float>>("boundaries");
  if (!std::ranges::is_sorted(boundaries)) return InvalidArgument("Expected sorted boundaries");
  return MakeKernel([=](KernelContext& context) -> absl::Status {
    // TensorFlow compares integers as floats too.
    ASSIGN_OR_RETURN(const Tensor input,
                     CastTo(context.input(0), dtype == DType::kDouble ? dtype : DType::kFloat));
    ASSIGN_OR_RETURN(Tensor* const output, context.AllocateOutput(0, input.shape()));
    Dispatch(Types<float, double>(), input.dtype(), [&]<typename T>() {
      std::ranges::transform(
          input.values<T>(), output->mutable_values<int32_t>().begin(), [&](T x) {
            return std::upper_bound(boundaries.begin(), boundaries.end(), x) - boundaries.begin();
          });
    });
    return absl::OkStatus();
  });
}

}  // namespace

void RegisterSearchOps(Registry& registry) {
  registry.Add(PureOp("Where(input: T) -> (index: int64); T=bool").NeedsRealInputs(),
               Stateless(Where));
  registry.Add(PureOp("Unique(x: T) -> (y: T, idx: out_idx); out_idx=int32").NeedsRealInputs(),
               Stateless(Unique));
  registry.Add(
      PureOp("UniqueWithCounts(x: T) -> (y: T, idx: out_idx, count: out_idx); out_idx=int32")
          .NeedsRealInputs(),
      Stateless(Unique));
  registry.Add(
      PureOp("ListDiff(x: T, y: T) -> (out: T, idx: out_idx); out_idx=int32").NeedsRealInputs(),
      Stateless(ListDiff));
  registry.Add(PureOp("TopKV2(input: T, k: Tk) -> (values: T, indices: index_type); sorted=true, "
                      "Tk=int32, index_type=int32"),
               Stateless(TopK));
  registry.Add(
      PureOp("InTopKV2(predictions: float, targets: T, k: T) -> (precision: bool); T=int32"),
      Stateless(InTopK));
  registry.Add(
      PureOp("UpperBound(sorted_inputs: T, values: T) -> (output: out_type); out_type=int32"),
      Stateless([](KernelContext& context) { return SearchSorted(context, true); }));
  registry.Add(
      PureOp("LowerBound(sorted_inputs: T, values: T) -> (output: out_type); out_type=int32"),
      Stateless([](KernelContext& context) { return SearchSorted(context, false); }));
  registry.Add(PureOp("Bucketize(input: T) -> (output: int32); boundaries: floats"),
               CreateBucketize);
}

}  // namespace graphtap
