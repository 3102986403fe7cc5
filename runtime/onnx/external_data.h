// Finds the files that hold a model's external data.
#pragma once

#include <set>
#include <string>

#include <absl/status/statusor.h>

#include "graphtap/proto/onnx.pb.h"

namespace graphtap::onnx {

// Returns the path of a tensor's data. Fails if `location` leads out of the model's directory.
absl::StatusOr<std::string> Locate(const std::string& location, const std::string& directory);

// Returns the files in `directory` that the model's tensors name.
std::set<std::string> FindDataFiles(const proto::onnx::Model& model, const std::string& directory);

}  // namespace graphtap::onnx
