// Finds shapes by running a graph on zeros.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "graphtap/runtime/inspect.h"
#include "runtime/graph/function_library.h"

namespace graphtap {

struct ObservedShape {
  Shape first;         // This was the shape in the first run, whose input sizes inspect.h gives.
  PartialShape shape;  // This is what all the runs have in common.
  int64_t count = 0;   // This is how often the first run made the tensor.
};

struct Probe {
  absl::flat_hash_map<std::string, ObservedShape> tensors;  // The keys are whole names.
  absl::Status trouble;
};

// Runs as much of `step` as can run.
Probe ProbeShapes(const LoadedModel& model, const Subgraph& step);

// Returns what a node says of its output by itself.
PartialShape DeclaredShape(const Node& node, int output);

}  // namespace graphtap
