// Reads the values of ONNX's tensors.
#pragma once

#include "graphtap/proto/onnx.pb.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap::onnx {

// `directory` is where the model's external data must lie. A narrow type is widened.
absl::StatusOr<Tensor> ReadTensor(const proto::onnx::Tensor& message, const std::string& directory);

}  // namespace graphtap::onnx
