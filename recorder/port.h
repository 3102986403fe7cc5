#pragma once

#include <string>
#include <vector>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// One input or output of a model.
struct Port {
  std::string key;     // What clients call it.
  std::string tensor;  // What the graph does.
  DType dtype = DType::kInvalid;
  PartialShape shape;
};

using Ports = std::vector<Port>;

class Graph;

// With the dtype that the graph gives `tensor`, and its shape if it is a placeholder.
absl::StatusOr<Port> DescribePort(const Graph& graph, std::string key, std::string tensor);

}  // namespace graphtap
