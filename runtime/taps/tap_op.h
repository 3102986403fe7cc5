// The op that a tap subscribes to its tensor.
#pragma once

#include "graphtap/runtime/graph_builder.h"
#include "graphtap/runtime/taps.h"

namespace graphtap {

// Returns the node for a tap. `tap` must have its tag and its tensor's whole name, and `source` is
// the whole name of the node that makes that tensor.
NodeSpec TapNode(const Tap& tap, const std::string& source, const std::string& name,
                 const std::string& input);

void RegisterTapOp(Registry& registry);

}  // namespace graphtap
