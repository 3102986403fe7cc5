#include "runtime/plan/subgraph.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "runtime/graph/hints.h"

namespace graphtap {
namespace {

bool IsBuiltIn(const Graph& graph, TensorId id) {
  const Node* node = &graph.nodes()[id.node];
  while (node->op == "Identity" && !node->inputs.empty())
    node = &graph.nodes()[node->inputs[0].node];
  return node->op == "Const" && HasHint(*node, kBuiltInHint);
}

}  // namespace

absl::StatusOr<Subgraph> ResolveStep(const std::shared_ptr<const Graph>& graph,
                                     const StepSpec& spec) {
  Subgraph step{spec.graph != nullptr ? spec.graph : graph};
  std::set<TensorId> fed;
  for (const std::string& name : spec.feeds) {
    ASSIGN_OR_RETURN(const TensorId id, Within("feed", step.graph->FindTensor(name)));
    if (!fed.insert(id).second) return InvalidArgument("feed: '", name, "' is fed twice");
    if (IsBuiltIn(*step.graph, id)) {
      return InvalidArgument("feed: '", name, "' is a constant that was built into its readers as ",
                             "the model loaded; to feed it, make it an input of the model");
    }
    step.parameters.push_back(id);
  }
  for (const std::string& name : spec.fetches) {
    ASSIGN_OR_RETURN(step.results.emplace_back(), Within("fetch", step.graph->FindTensor(name)));
  }
  for (const std::string& name : spec.targets) {
    ASSIGN_OR_RETURN(step.effects.emplace_back(), Within("target", step.graph->FindNode(name)));
  }
  return step;
}

std::vector<bool> FindNeeded(const Subgraph& source) {
  const std::vector<Node>& nodes = source.graph->nodes();
  const std::set<TensorId> given(source.parameters.begin(), source.parameters.end());
  std::vector<bool> needed(nodes.size());
  std::vector<int> unvisited;
  const auto need_node = [&](int id) {
    const bool is_fed = absl::StartsWith(nodes[id].op, "Placeholder") && given.contains({id, 0});
    if (needed[id] || is_fed) return;
    needed[id] = true;
    unvisited.push_back(id);
  };
  const auto need_tensor = [&](TensorId id) {
    if (!given.contains(id)) need_node(id.node);
  };
  std::ranges::for_each(source.results, need_tensor);
  std::ranges::for_each(source.effects, need_node);
  while (!unvisited.empty()) {
    const Node& node = nodes[unvisited.back()];
    unvisited.pop_back();
    std::ranges::for_each(node.inputs, need_tensor);
    std::ranges::for_each(node.control_inputs, need_node);
  }
  return needed;
}

}  // namespace graphtap
