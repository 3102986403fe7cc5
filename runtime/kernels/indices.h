// Tensors of sizes, axes and indices, which may be int32 or int64.
#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap {

absl::StatusOr<Shape> ReadIndices(const Tensor& tensor);

// Sets an output to `values`, as a tensor of the given shape.
absl::Status SetIndices(KernelContext& context, int output, Shape shape, const Shape& values);

}  // namespace graphtap
