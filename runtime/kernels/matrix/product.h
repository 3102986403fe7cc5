// Batches of matrix products, for MatMul and its kin and for Einsum.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/onednn_convolution.h"
#include "runtime/kernels/matrix/packed_weights.h"

namespace graphtap {

// Returns the dtype that products of `dtype` are computed in. Narrow integers wrap as int64 does.
absl::StatusOr<DType> ProductDType(DType dtype);

// One node's products. Thread-safe.
class MatrixProduct {
 public:
  // If `right_is_constant`, floats on the right are packed once.
  MatrixProduct(bool transpose_right, bool right_is_constant, const SessionOptions& options);

  // Returns the shape of the product. Both tensors have rank 2 or more, and their leading sizes
  // broadcast.
  absl::StatusOr<Shape> ResultShape(const Tensor& left, const Tensor& right) const;

  // Fills `out`. All three tensors have a ProductDType. `out` has as many elements as ResultShape
  // says.
  absl::Status Multiply(const Tensor& left, const Tensor& right, const Epilogue& epilogue,
                        Tensor& out, const KernelContext& context) const;

 private:
  const bool transpose_right_;
  const PackedWeights packed_;
  const std::unique_ptr<OneDnnConvolution> in_bfloat16_;  // Null unless that is allowed, and fast.
};

// Swaps the last two axes.
absl::StatusOr<Tensor> TransposedMatrices(const Tensor& tensor);

}  // namespace graphtap
