#pragma once

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Converts a tensor as the Cast op does. A tensor that has the dtype is not copied. A kernel that
// is seldom hot can cast to one wide type, and so be compiled once.
absl::StatusOr<Tensor> CastTo(const Tensor& tensor, DType dtype);

}  // namespace graphtap
