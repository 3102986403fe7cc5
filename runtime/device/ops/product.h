#pragma once

#include "runtime/device/ops/fused_ops.h"

namespace graphtap::gpu {

// Says where matrices lie in a tensor. Strides are in elements, and one of the last two must be 1.
struct Matrices {
  Tensor tensor;
  int64_t batch_stride = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

struct ProductSizes {
  int64_t batch = 1;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};

// Launches a batch of matrix products. `out` is [batch, rows, columns], in any shape whose last
// size is the columns.
void LaunchProduct(const ProductSizes& sizes, const Matrices& left, const Matrices& right,
                   const Epilogue& epilogue, bool allow_tf32, const Tensor& out);

}  // namespace graphtap::gpu
