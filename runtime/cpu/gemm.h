// Products of float matrices.
#pragma once

#include "graphtap/runtime/tensor.h"
#include "runtime/cpu/epilogue.h"
#include "runtime/cpu/thread_group.h"

namespace graphtap {

// The right-hand side of a product, in the order in which the inner loop reads it: panels of as
// many columns as fit the registers, each from top to bottom.
struct PackedMatrix {
  std::span<const float> panels;
  int64_t depth = 0;
  int64_t columns = 0;
};

struct PackedMatrices {
  PackedMatrix matrix(int64_t index) const {
    const int64_t size = memory.dim(1) * memory.dim(2);
    return {memory.values<float>().subspan(index * size, size), memory.dim(1), columns};
  }

  Tensor memory;  // [count, depth, columns rounded up]
  int64_t columns = 0;
};

struct StridedMatrix {
  const float* values = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// `out` needs PackedColumns() floats for each row.
int64_t PackedColumns(int64_t columns);
PackedMatrix PackMatrix(const StridedMatrix& matrix, float* out);

// Packs `count` matrices. Each is row-major, or column-major if `is_transposed`.
absl::StatusOr<PackedMatrices> PackMatrices(const float* values, int64_t count, int64_t depth,
                                            int64_t columns, bool is_transposed,
                                            const ThreadGroup& workers = ThreadGroup());

// Returns a product's work, as ThreadGroup counts it. With few rows, the time goes into reading the
// right-hand side.
inline int64_t ProductWork(int64_t rows, int64_t depth, int64_t columns) {
  return (rows + 4) * (depth * columns / 16);
}

// Multiplies `left` by `right`, and applies the epilogue. `left` and `out` are row-major.
void MultiplyPacked(const float* left, int64_t rows, const PackedMatrix& right,
                    const Epilogue& epilogue, float* out, const ThreadGroup& workers);

}  // namespace graphtap
