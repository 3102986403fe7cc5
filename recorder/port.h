#pragma once

#include <string>
#include <vector>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// One input or output of a model.
struct Port {
  std::string key;     // Its name for clients.
  std::string tensor;  // Its name in the graph.
  DType dtype = DType::kInvalid;
  PartialShape shape;
  std::vector<std::string> labels;  // These are as in SignatureTensor.
};

using Ports = std::vector<Port>;

class Graph;

// Makes a port with the dtype that the graph gives `tensor`, and with its shape if it is a
// placeholder.
absl::StatusOr<Port> DescribePort(const Graph& graph, std::string key, std::string tensor);

}  // namespace graphtap
