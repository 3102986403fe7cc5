#pragma once

#include "graphtap/runtime/saved_model.h"

namespace graphtap::onnx {

// Translates an ONNX model. Each ONNX tensor becomes output 0 of a node with its name. The result
// has one signature and no session. `directory` is where external data is, and `device` decides
// which ops on short floats are done in floats.
absl::StatusOr<LoadedModel> Import(std::string contents, const std::string& directory,
                                   const Registry& registry, Device device = Device::kCpu);

// Returns what Import() gives as `data_files`, without reading them.
std::set<std::string> ListDataFiles(absl::string_view contents, const std::string& directory);

// Returns the ops that it translates, by domain. ONNX's own is "".
std::map<std::string, std::vector<std::string>> ListOps();

}  // namespace graphtap::onnx
