#include "recorder/port.h"

#include "base/status.h"
#include "graphtap/runtime/graph.h"

namespace graphtap {

absl::StatusOr<Port> DescribePort(const Graph& graph, std::string key, std::string tensor) {
  ASSIGN_OR_RETURN(const TensorId id, graph.FindTensor(tensor));
  const Node& node = graph.nodes()[id.node];
  Port port{std::move(key), std::move(tensor)};
  if (id.output < std::ssize(node.outputs)) port.dtype = node.outputs[id.output].dtype;
  if (node.op == "Placeholder" || node.op == "PlaceholderWithDefault")
    port.shape = node.Attr<PartialShape>("shape").value_or(PartialShape());
  return port;
}

}  // namespace graphtap
