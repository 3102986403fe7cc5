// Matrix products, by Eigen, for the dtypes that gemm.h has no vector code for.
#pragma once

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Says where the matrices of one product lie in their tensors. Offsets count elements.
struct MatrixBlock {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  bool transpose_right = false;  // If so, the right matrix is stored as [columns, depth].
  int64_t left_offset = 0;
  int64_t right_offset = 0;
  int64_t out_offset = 0;
};

// Multiplies row-major matrices on the calling thread. The tensors are all double, int64, complex64
// or complex128, and integers wrap around. Returns false if there was no memory to work in.
[[nodiscard]] bool MultiplyWithEigen(const Tensor& left, const Tensor& right,
                                     const MatrixBlock& block, Tensor& out);

}  // namespace graphtap
