// Element-wise ops of one input.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/vector_math.h"
#include "runtime/tensor/types.h"

namespace graphtap {

// Computes out[begin, end). It may share its memory with `x`.
using UnaryLoop = void (*)(const Tensor& x, Tensor& out, int64_t begin, int64_t end);

template <typename Op, typename T>
void ApplyUnary(const Tensor& x, Tensor& out, int64_t begin, int64_t end) {
  using Out =
      std::conditional_t<std::is_same_v<std::invoke_result_t<Op, Widened<T>>, bool>, bool, T>;
  const T* const from = x.values<T>().data();
  Out* const to = out.mutable_values<Out>().data();
  for (int64_t i = begin; i < end; ++i) to[i] = static_cast<Out>(Op()(Widen(from[i])));
}

// Floats go through `map` if it has a kind. Otherwise a null `loop` is an error.
KernelOr MakeUnaryKernel(UnaryLoop loop, FloatMap map, DType dtype);

// Returns the factory for a unary op. `Op` takes a widened element, and returns one or a bool.
template <typename Op, typename... T>
KernelFactory Unary(Types<T...> types, Op /*op*/, FloatMap::Kind for_floats = FloatMap::kNone) {
  return [=](const KernelSetup& setup) {
    const DType dtype = setup.node.input_dtypes[0];
    UnaryLoop loop = nullptr;
    Dispatch(types, dtype, [&]<typename U>() { loop = &ApplyUnary<Op, U>; });
    return MakeUnaryKernel(loop, {for_floats}, dtype);
  };
}

// Applies `map` to a tensor of floats, or copies it if that has no kind. `out` may be `x`.
void MapTensor(FloatMap map, const Tensor& x, Tensor& out, int threads);

}  // namespace graphtap
