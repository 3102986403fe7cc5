// Indices that pick rows of a variable, for sparse updates.
#pragma once

#include "runtime/kernels/array/index_math.h"

namespace graphtap {

// Reads the indices. Fails unless each is a row of a tensor of that shape.
absl::StatusOr<Indices> ReadRowIndices(const Tensor& indices, const Shape& shape);

// Fails unless `updates` has a row of that shape's for each index. `what` names it in the error.
absl::Status CheckIsOneRowEach(const Tensor& updates, const Indices& indices, const Shape& shape,
                               absl::string_view what);

}  // namespace graphtap
