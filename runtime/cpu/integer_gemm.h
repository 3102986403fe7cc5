// Exact products of matrices of small integers, on any CPU.
#pragma once

#include "graphtap/runtime/tensor.h"
#include "runtime/cpu/thread_group.h"

namespace graphtap {

// Packs a row-major matrix of int16 for the right-hand side of a product.
absl::StatusOr<Tensor> PackIntegers(const Tensor& matrix);

// Each row of `left` has a zero after it if the depth is odd. A sum that overflows wraps.
void MultiplyIntegers(const int16_t* left, int64_t rows, const Tensor& packed, int64_t columns,
                      int32_t* out, const ThreadGroup& workers);

// Turns each sum into a float, in place, and multiplies it by its factor. `step` is 0 if there is
// one factor for all.
void ScaleSums(int32_t* sums, const float* factors, int step, int64_t count);

}  // namespace graphtap
