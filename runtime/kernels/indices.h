// Tensors of sizes, axes and indices, which may be of any integer dtype.
#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap {

// Returns the values of a small tensor. Many are better read from CastTo(tensor, DType::kInt64).
absl::StatusOr<Shape> ReadIndices(const Tensor& tensor);

// Returns the one value of a tensor. `what` names it in the error.
absl::StatusOr<int64_t> ReadIndex(const Tensor& tensor, absl::string_view what);

// Sets an output to `values`, as a tensor of the given shape.
absl::Status SetIndices(KernelContext& context, int output, Shape shape,
                        std::span<const int64_t> values);

// Maps an axis from [-rank, rank) to [0, rank).
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank);

// Does the same for an axis of `tensor`, and fails unless that can be cut into `count` equal parts.
absl::StatusOr<int> ResolveSplitAxis(const Tensor& tensor, int64_t axis, int count);

// Fails, unless the tensor has that rank, with "WHAT must be 2-dimensional, not [3]".
absl::Status CheckRank(const Tensor& tensor, int rank, absl::string_view what);

}  // namespace graphtap
