// ONNX's tensors and types.
#pragma once

#include <set>

#include "graphtap/proto/onnx.pb.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap::onnx {

absl::StatusOr<DType> ReadDType(int64_t number);
PartialShape ReadShape(const proto::onnx::ValueInfo& info);

// Reads a tensor. `directory` is where the model's external data must lie.
absl::StatusOr<Tensor> ReadTensor(const proto::onnx::Tensor& message, const std::string& directory);

// Returns the files in `directory` that the model's tensors name.
std::set<std::string> FindDataFiles(const proto::onnx::Model& model, const std::string& directory);

}  // namespace graphtap::onnx
