// Finds what each of a PyTorch model's modules gives.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/graph/function_library.h"

namespace graphtap {

// Returns, by module, the nodes that make a tensor inside it for a reader outside it. `needed` says
// which nodes run.
std::map<std::string, std::set<int>> FindModuleOutputs(const Subgraph& source,
                                                       const std::vector<bool>& needed);

}  // namespace graphtap
