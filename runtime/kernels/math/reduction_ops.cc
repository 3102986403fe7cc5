#include <limits>

#include <absl/container/fixed_array.h>

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/column_totals.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/strided_walk.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// Totals are kept in a wider type, so that long sums of floats stay accurate, and a mean of small
// integers does not overflow.
template <typename T>
using Total = std::conditional_t<std::is_integral_v<T>,
                                 std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>,
                                 std::conditional_t<kIsComplex<T>, std::complex<double>, double>>;

// A reducer has the value that it starts from, and combines two values.
struct Sum : Add {
  template <typename T>
  static Total<T> Start() {
    return {};
  }
};
struct Mean : Sum {};
struct Prod : Multiply {
  template <typename T>
  static Total<T> Start() {
    return 1;
  }
};
struct Max : Maximum {
  template <typename T>
  static Widened<T> Start() {
    using Limits = std::numeric_limits<Widened<T>>;
    return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  }
};
struct Min : Minimum {
  template <typename T>
  static Widened<T> Start() {
    using Limits = std::numeric_limits<Widened<T>>;
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  }
};
struct All : std::logical_and<> {
  template <typename T>
  static bool Start() {
    return true;
  }
};
struct Any : std::logical_or<> {
  template <typename T>
  static bool Start() {
    return false;
  }
};

template <typename Reducer, typename T, typename Value>
void ReduceStretch(std::span<const T> values, bool to_one, Value* totals) {
  if constexpr (std::is_same_v<T, float> && std::is_base_of_v<Sum, Reducer>) {
    if (!to_one) return AccumulateFloats(values.data(), totals, std::ssize(values));
    *totals += SumFloats(values.data(), std::ssize(values));
    return;
  } else if constexpr (std::is_same_v<T, float> && std::is_same_v<Value, float>) {
    constexpr FloatOp kOp = std::is_same_v<Reducer, Max> ? FloatOp::kMaximum : FloatOp::kMinimum;
    if (!to_one) return CombineFloats(kOp, totals, 1, values.data(), 1, totals, std::ssize(values));
    *totals = FindExtremeFloat(kOp, *totals, values.data(), std::ssize(values));
    return;
  }
  for (const T& value : values) {
    *totals = Reducer()(*totals, static_cast<Value>(Widen(value)));
    totals += to_one ? 0 : 1;
  }
}

// Returns the shape as images, pixels and channels, if only many pixels are reduced, as by a global
// pooling.
std::optional<Shape> AsPooledImages(const Shape& shape, const Shape& kept) {
  constexpr int64_t kManyPixels = 32;
  const size_t first = std::ranges::mismatch(shape, kept).in1 - shape.begin();
  size_t end = first;
  while (end < shape.size() && kept[end] == 1) ++end;
  Shape images = {Product(shape, 0, first), Product(shape, first, end), Product(shape, end)};
  if (images[1] < kManyPixels || images[2] < 2 || Product(kept, end) != images[2])
    return std::nullopt;
  return images;
}

// `kept` is the input's shape with 1 for each reduced size.
template <typename Reducer, typename T>
absl::StatusOr<Tensor> FindTotals(const Tensor& input, const Shape& kept, int threads) {
  using Value = decltype(Reducer::template Start<T>());
  if constexpr (std::is_same_v<T, float> && std::is_base_of_v<Sum, Reducer>) {
    if (const std::optional<Shape> images = AsPooledImages(input.shape(), kept))
      return TotalColumns(input.Reshaped(*images), nullptr, threads);
  }
  ASSIGN_OR_RETURN(Tensor scratch, Tensor::Allocate(kDTypeOf<Value>, kept));
  const std::span<Value> totals = scratch.mutable_values<Value>();
  std::ranges::fill(totals, Reducer::template Start<T>());
  const Shape strides = BroadcastStrides(kept, kept.size());
  WalkStrided(input.shape(), strides, strides, [&](const Stretch& stretch) {
    ReduceStretch<Reducer>(input.values<T>().subspan(stretch.position, stretch.length),
                           stretch.strides[0] == 0, &totals[stretch.offsets[0]]);
  });
  return scratch;
}

template <typename Reducer, typename T>
absl::Status Reduce(const Tensor& input, const Shape& kept, int threads, Tensor& out) {
  using Value = decltype(Reducer::template Start<T>());
  ASSIGN_OR_RETURN(const Tensor found, (FindTotals<Reducer, T>(input, kept, threads)));
  const std::span<const Value> totals = found.values<Value>();
  const int64_t count = totals.empty() ? 0 : input.size() / out.size();
  std::ranges::transform(totals, out.mutable_values<T>().begin(), [&](Value total) {
    if constexpr (std::is_same_v<Reducer, Mean>) {
      // TensorFlow divides in the input's dtype, or for bfloat16 in float. So the sum can overflow,
      // and with halves the count can too.
      if constexpr (std::is_same_v<T, Half>) {
        return Half(Widen(Half(static_cast<float>(total))) /
                    Widen(Half(static_cast<float>(count))));
      } else if constexpr (std::is_same_v<Widened<T>, float>) {
        if (std::isinf(static_cast<float>(total))) total *= HUGE_VAL;
      }
      if (count > 0 || !std::is_integral_v<T>) total /= static_cast<Value>(count);
    }
    return static_cast<T>(static_cast<Widened<T>>(total));
  });
  return absl::OkStatus();
}

using ReduceFunction = decltype(&Reduce<Sum, float>);

template <typename Reducer, typename... T>
absl::StatusOr<ReduceFunction> Choose(Types<T...> types, DType dtype) {
  ReduceFunction reduce = nullptr;
  if (!Dispatch(types, dtype, [&]<typename U>() { reduce = &Reduce<Reducer, U>; }))
    return NoKernelFor(dtype);
  return reduce;
}

absl::StatusOr<Tensor> Reduced(ReduceFunction reduce, const Tensor& input, const Shape& axes,
                               bool keep_dims, int threads = 1) {
  absl::FixedArray<bool> is_reduced(input.rank(), false);
  for (const int64_t given : axes) {
    if (given < -input.rank() || given >= input.rank()) {
      return InvalidArgument("Invalid reduction dimension (", given, " for input with ",
                             input.rank(), " dimension(s)");
    }
    const int64_t axis = given < 0 ? given + input.rank() : given;
    if (is_reduced[axis]) {
      return InvalidArgument("Invalid reduction arguments: Axes contains duplicate dimension: ",
                             axis);
    }
    is_reduced[axis] = true;
  }
  Shape kept;
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    kept.push_back(is_reduced[axis] ? 1 : input.shape()[axis]);
    if (keep_dims || !is_reduced[axis]) shape.push_back(kept.back());
  }
  ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(input.dtype(), std::move(shape)));
  RETURN_IF_ERROR(reduce(input, kept, threads, out));
  return out;
}

KernelOr MakeReductionKernel(const absl::StatusOr<ReduceFunction>& reduce, const Node& node) {
  RETURN_IF_ERROR(reduce.status());
  return MakeKernel(
      [reduce = *reduce, keep_dims = node.Get<bool>("keep_dims")](KernelContext& context) {
        ASSIGN_OR_RETURN(const Shape axes, ReadIndices(context.input(1)));
        return context.SetOutput(
            0, Reduced(reduce, context.input(0), axes, keep_dims, context.step().threads()));
      });
}

template <typename Reducer, typename... T>
KernelFactory Reducing(Types<T...> types) {
  return [types](const KernelSetup& setup) {
    return MakeReductionKernel(Choose<Reducer>(types, StorageType(setup.node.input_dtypes[0])),
                               setup.node);
  };
}

OpDef Reduction(absl::string_view name, absl::string_view type = "T") {
  return PureOp(absl::StrCat(name, "(input: ", type, ", reduction_indices: Tidx) -> (output: ",
                             type, "); keep_dims=false, Tidx=int32"));
}

}  // namespace

absl::StatusOr<Tensor> SumOver(const Tensor& tensor, const Shape& axes) {
  ASSIGN_OR_RETURN(const ReduceFunction reduce, Choose<Sum>(kNumberTypes, tensor.dtype()));
  return Reduced(reduce, tensor, axes, /*keep_dims=*/true);
}

absl::StatusOr<Tensor> MeanOver(const Tensor& tensor, const Shape& axes) {
  ASSIGN_OR_RETURN(const ReduceFunction reduce, Choose<Mean>(kNumberTypes, tensor.dtype()));
  return Reduced(reduce, tensor, axes, /*keep_dims=*/true);
}

void RegisterReductionOps(Registry& registry) {
  registry.Add(Reduction("Sum"), Reducing<Sum>(kNumberTypes));
  registry.Add(Reduction("Mean"), Reducing<Mean>(kNumberTypes));
  registry.Add(Reduction("Prod"), Reducing<Prod>(kNumberTypes));
  registry.Add(Reduction("Max"), Reducing<Max>(kRealTypes));
  registry.Add(Reduction("Min"), Reducing<Min>(kRealTypes));
  registry.Add(Reduction("All", "bool"), Reducing<All>(kBoolType));
  registry.Add(Reduction("Any", "bool"), Reducing<Any>(kBoolType));
}

}  // namespace graphtap
