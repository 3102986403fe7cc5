#pragma once

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Returns the shape that the Reshape op gives a tensor of shape `input`.
absl::StatusOr<Shape> ResolveReshape(const Shape& input, const Tensor& sizes);

}  // namespace graphtap
