// Turns random bits into tensors, with the values that TensorFlow gets from the same bits.
#pragma once

#include "graphtap/runtime/tensor.h"
#include "runtime/kernels/random/philox.h"

namespace graphtap {

// A generator moves on by so many blocks for each value, however few that took.
inline constexpr uint64_t kBlocksPerValue = 256;

// Each of these fails if it cannot make the tensor's dtype.
absl::Status FillUniform(Philox bits, Tensor& tensor);  // In [0, 1).
absl::Status FillNormal(Philox bits, Tensor& tensor);
absl::Status FillTruncatedNormal(Philox bits, Tensor& tensor);  // In (-2, 2).
absl::Status FillAnyIntegers(Philox bits, Tensor& tensor);
absl::Status FillIntegers(Philox bits, const Tensor& low, const Tensor& high, Tensor& tensor);

// Returns the rows in a random order. Takes one 32-bit word for each row but the last.
absl::StatusOr<Tensor> ShuffleRows(Philox bits, const Tensor& tensor);

// Draws, for each row of a matrix of logits, `count` of its columns, as int64.
absl::StatusOr<Tensor> DrawClasses(Philox bits, const Tensor& logits, int64_t count);

}  // namespace graphtap
