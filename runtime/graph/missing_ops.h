// The error for a step that needs ops which the registry lacks.
#pragma once

#include <map>

#include "graphtap/runtime/graph.h"

namespace graphtap {

// Maps each missing op to the first node that has it.
using MissingOps = std::map<absl::string_view, absl::string_view>;

// Returns OK if there are none.
absl::Status RefuseMissingOps(const MissingOps& ops, const Graph& graph);

// Returns whether the error is, or wraps, that of RefuseMissingOps().
bool IsAboutMissingOps(const absl::Status& error);

}  // namespace graphtap
