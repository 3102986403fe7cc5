// Element-wise ops of two inputs that broadcast against each other.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/tensor/strided_walk.h"
#include "runtime/tensor/types.h"

namespace graphtap {

// Computes one stretch of `out`. It may share its memory with `x` or `y`.
using BinaryLoop = void (*)(const Tensor& x, const Tensor& y, const Stretch& stretch, Tensor& out);

// Returns the shape that both broadcast to, or nothing if they are incompatible.
std::optional<Shape> BroadcastShape(const Shape& x, const Shape& y);

// Fills `out`, which must have the broadcast shape.
void RunBinaryLoop(BinaryLoop loop, const Tensor& x, const Tensor& y, Tensor& out, int threads = 1);

// Returns the error for shapes that do not broadcast.
absl::Status IncompatibleShapes(const Shape& x, const Shape& y);

// Computes output 0 from inputs 0 and 1.
absl::Status ComputeBinary(BinaryLoop loop, KernelContext& context);

template <typename Op, typename T>
void ApplyBinary(const Tensor& x, const Tensor& y, const Stretch& stretch, Tensor& out) {
  using Result = std::invoke_result_t<Op, Widened<T>, Widened<T>>;
  using Out = std::conditional_t<std::is_same_v<Result, bool>, bool, T>;
  const T* const a = x.values<T>().data() + stretch.offsets[0];
  const T* const b = y.values<T>().data() + stretch.offsets[1];
  Out* const c = out.mutable_values<Out>().data() + stretch.position;
  const int64_t length = stretch.length;
  const auto apply = [](const T& p, const T& q) {
    return static_cast<Out>(Op()(Widen(p), Widen(q)));
  };
  const auto [a_step, b_step] = stretch.strides;
  // Only the commonest types get a loop for each pair of strides, which the compiler vectorises.
  constexpr bool kIsCommon = std::is_same_v<T, float> || std::is_same_v<T, int32_t>;
  if (length == 1) {
    *c = apply(*a, *b);
  } else if constexpr (std::is_same_v<T, float> && kFloatOp<Op>.has_value()) {
    CombineFloats(*kFloatOp<Op>, a, a_step, b, b_step, c, length);
  } else if (kIsCommon && a_step == 1 && b_step == 1) {
    for (int64_t i = 0; i < length; ++i) c[i] = apply(a[i], b[i]);
  } else if (kIsCommon && a_step == 1 && b_step == 0) {
    for (int64_t i = 0; i < length; ++i) c[i] = apply(a[i], *b);
  } else {
    for (int64_t i = 0; i < length; ++i) c[i] = apply(a[i * a_step], b[i * b_step]);
  }
}

template <typename Op, typename... T>
absl::StatusOr<BinaryLoop> ChooseBinaryLoop(Types<T...> types, DType dtype) {
  BinaryLoop loop = nullptr;
  if (!Dispatch(types, dtype, [&]<typename U>() { loop = &ApplyBinary<Op, U>; })) {
    return NoKernelFor(dtype);
  }
  return loop;
}

// Returns the element-wise op NAME(x: T, y: T) -> (z: T).
OpDef ArithmeticOp(absl::string_view name);

KernelOr MakeBinaryKernel(const absl::StatusOr<BinaryLoop>& loop);

// Returns the factory for a binary op. `Op` takes two widened elements, and returns one or a bool.
template <typename Op, typename... T>
KernelFactory Binary(Types<T...> types, Op /*op*/ = {}) {
  return [types](const KernelSetup& setup) {
    return MakeBinaryKernel(ChooseBinaryLoop<Op>(types, setup.node.input_dtypes[0]));
  };
}

}  // namespace graphtap
