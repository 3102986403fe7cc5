// The names of nodes and tensors.
#pragma once

#include <string>

#include <absl/status/status.h>

namespace graphtap {

// TensorName() returns "node" for output 0, and otherwise "node:N". SplitTensorName() undoes that.
std::string TensorName(absl::string_view node, int output);
std::pair<absl::string_view, int> SplitTensorName(absl::string_view name);

// Checks a name against TensorFlow's rule, or a loose one that suits ONNX's names too.
absl::Status CheckNodeName(absl::string_view name, bool is_loose);

// Returns the name with "_" for each byte that the loose rule refuses. A very long name is cut,
// which leaves room for the names that are made from it.
std::string ToLooseName(absl::string_view name);

// An attribute that holds the ONNX name of a node which the loose rule does not let have it.
inline constexpr const char* kAliasAttr = "_alias";

}  // namespace graphtap
