// Converts between tensors and the messages that hold them in graphs and records.
#pragma once

#include "graphtap/proto/tensor.pb.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap {

// A reference type gives the type that it refers to.
DType DTypeFromProto(int dtype);
proto::DataType ToProto(DType dtype);

absl::StatusOr<PartialShape> FromProto(const proto::TensorShapeProto& shape);
proto::TensorShapeProto ToProto(const PartialShape& shape);

absl::StatusOr<Tensor> FromProto(const proto::TensorProto& message);
proto::TensorProto ToProto(const Tensor& tensor);

}  // namespace graphtap
