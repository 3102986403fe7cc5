// Finds shapes by running a graph on zeros.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "graphtap/runtime/inspect.h"
#include "runtime/graph/function_library.h"

namespace graphtap {

struct ObservedShape {
  Shape first;         // With the sizes that inspect.h names.
  PartialShape shape;  // What holds every time.
  int64_t count = 0;   // How often the first run made it.
};

struct Probe {
  absl::flat_hash_map<std::string, ObservedShape> tensors;  // By their whole names.
  absl::Status trouble;
};

// Runs as much of `step` as can run.
Probe ProbeShapes(const LoadedModel& model, const Subgraph& step);

// What a node says of its output by itself.
PartialShape DeclaredShape(const Node& node, int output);

}  // namespace graphtap
