// Finds the part of a graph that a step runs.
#pragma once

#include "graphtap/runtime/session.h"
#include "runtime/graph/function_library.h"

namespace graphtap {

// Looks the names up in `spec.graph`, or in `graph` if it has none.
absl::StatusOr<Subgraph> ResolveStep(const std::shared_ptr<const Graph>& graph,
                                     const StepSpec& spec);

// Returns, for each node, whether it must run. A parameter cuts the edges that leave its tensor,
// and a placeholder's control edges too.
std::vector<bool> FindNeeded(const Subgraph& source);

}  // namespace graphtap
