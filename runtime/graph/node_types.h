#pragma once

#include <span>

#include "graphtap/runtime/graph.h"

namespace graphtap {

inline constexpr int64_t kMaxOutputsInGraph = 16'000'000;

// Checks a node against its op and its inputs, whose nodes must have been through here. Completes
// `message` with defaults and with the attributes that follow from the inputs, and sets the node's
// outputs, which count against `outputs_left`.
absl::Status ResolveTypes(std::span<const Node> nodes, Node& node, proto::NodeDef& message,
                          int64_t& outputs_left);

// Returns whether the op takes that input as a reference.
bool TakesRef(const Node& node, size_t input);

}  // namespace graphtap
