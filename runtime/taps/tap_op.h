// The op that a tap subscribes to its tensor.
#pragma once

#include "graphtap/runtime/graph_builder.h"
#include "graphtap/runtime/taps.h"

namespace graphtap {

// What one or more taps ask of one tensor.
struct PlacedTap {
  Tap tap;  // It has its tag and its tensor's whole name, and its `range` never fails the step.
  std::optional<Tap::Range> failing_range;
  std::string node;  // This names the node that makes the tensor.
  std::string op;
};

NodeSpec TapNode(const PlacedTap& placed, const std::string& name, const std::string& input);

// Returns whether the node is a tap that checks a range.
bool IsRangeCheck(const Node& node);

void RegisterTapOp(Registry& registry);

}  // namespace graphtap
