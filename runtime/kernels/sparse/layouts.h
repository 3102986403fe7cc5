// The tensors that say where the values of a sparse or a ragged tensor belong.
#pragma once

#include "runtime/kernels/array/index_math.h"

namespace graphtap {

// One index for each value. Indices may lie outside the shape, and be in any order.
struct SparseLayout {
  // Checks that the three agree. Without `values`, any number of them will do.
  static absl::StatusOr<SparseLayout> Read(const Tensor& indices, const Tensor* values,
                                           const Tensor& shape);

  int64_t count() const { return indices.shape()[0]; }
  int64_t rank() const { return std::ssize(shape); }
  std::span<const int64_t> operator[](int64_t entry) const {
    return {indices.begin() + entry * rank(), shape.size()};
  }

  absl::Status CheckInBounds() const;

  Indices indices;
  Shape shape;
};

// Returns where an index into the first axes of a shape lies, in row-major order. It must be in
// bounds, and the shape's elements countable.
int64_t Position(std::span<const int64_t> index, const Shape& shape);

// Row i of a ragged tensor holds values splits[i] to splits[i + 1]. Fails unless they cover exactly
// `value_count` values, in order.
absl::Status CheckRowSplits(const Indices& splits, int64_t value_count);

// Returns the splits of rows of one length. The product of the two must not overflow.
absl::StatusOr<Indices> EvenSplits(int64_t rows, int64_t length);

// These are the splits of each level, outermost first.
using NestedSplits = std::vector<Indices>;

// Fails unless there is a level, and each covers the next one's rows or the values.
absl::Status CheckNested(const NestedSplits& nested, const Tensor& values);

// Reads the row splits from the first `count` inputs, which the values follow.
absl::StatusOr<NestedSplits> ReadNested(const KernelContext& context, int count);

// Returns the row that holds a value.
inline int64_t RowOf(const Indices& splits, int64_t value) {
  return std::ranges::upper_bound(splits, value) - splits.begin() - 1;
}

}  // namespace graphtap
