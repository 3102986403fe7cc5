// Exact products of matrices of small integers, on any CPU.
#pragma once

#include "graphtap/runtime/tensor.h"
#include "runtime/cpu/epilogue.h"
#include "runtime/cpu/thread_group.h"

namespace graphtap {

// Packs a row-major matrix of int16 for the right-hand side of a product.
absl::StatusOr<Tensor> PackIntegers(const Tensor& matrix);

// Each row of `left` has a zero after it if the depth is odd. A sum that overflows wraps.
void MultiplyIntegers(const int16_t* left, int64_t rows, const Tensor& packed, int64_t columns,
                      int32_t* out, const ThreadGroup& workers);

// Turns each sum into a float, multiplies it by its column's factor, and applies the epilogue.
// `step` is 0 if there is one factor for all. `out` may be the memory of the sums or the residual.
void ScaleSums(const int32_t* sums, int64_t rows, int64_t columns, const float* factors, int step,
               const Epilogue& epilogue, float* out);

}  // namespace graphtap
