// JSON and KServe have no complex or quantized types. They carry a quantized number as the integer
// that stores it, and a complex number as a last dimension of 2. That is a tensor's plain form.
#pragma once

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Returns DType::kInvalid for a resource or a variant, which only a graph can hold.
DType PlainType(DType dtype);

PartialShape PlainShape(DType dtype, PartialShape shape);

// Both share the tensor's memory.
Tensor ToPlain(const Tensor& tensor);
absl::StatusOr<Tensor> FromPlain(Tensor plain, DType dtype);

}  // namespace graphtap
