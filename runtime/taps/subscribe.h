#pragma once

#include "graphtap/runtime/subscribe.h"
#include "runtime/graph/names.h"

namespace graphtap {

// Returns a reason such as "it is a resource", or "" if that output of the node can be subscribed
// to.
std::string WhyUnsubscribable(const Node& node, int output);

}  // namespace graphtap
