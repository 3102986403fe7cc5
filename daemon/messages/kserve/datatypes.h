// KServe's names for dtypes, and its binary form of a tensor. Each dtype must be a PlainType().
#pragma once

#include "graphtap/runtime/tensor.h"
#include "inference.pb.h"

namespace graphtap {

struct Datatype {
  DType dtype;
  absl::string_view name;
  inference::DataType in_config;
  int contents_field;  // Its list in a gRPC tensor's `contents`, or 0 if it has none.
};

// For DType::kInvalid, this has the name "INVALID".
const Datatype& DatatypeOf(DType dtype);

// Checks that `bytes` holds just such a tensor before it allocates anything.
absl::StatusOr<Tensor> ReadBinaryTensor(absl::string_view bytes, DType dtype, Shape shape);

size_t BinaryTensorBytes(const Tensor& tensor);
void AppendBinaryTensor(const Tensor& tensor, std::string& out);

}  // namespace graphtap
