#pragma once

#include "runtime/plan/body.h"

namespace graphtap {

// Turns a body that the passes have rewritten back into a graph. The body was lowered from `step`,
// with no inlining. What `step` fetches or runs keeps its name, and waits for all that it waited
// for before.
proto::GraphDef ExportBody(const Body& body, const Subgraph& step);

}  // namespace graphtap
