// Inlines calls in a graph that is to be written. A plan needs no control edges, as it runs its ops
// in order, but TensorFlow does.

#include <absl/strings/match.h>

#include "base/status.h"
#include "runtime/graph/function_def.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/lower.h"
#include "runtime/plan/subgraph.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

// A constant that is inlined into a graph with a Switch would be on no branch and in no loop.
bool HasSwitch(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node& node) { return absl::EndsWith(node.op, "Switch"); });
}

bool Reaches(const Graph& graph, const Function* target, std::set<const Function*>& seen) {
  return std::ranges::any_of(graph.nodes(), [&](const Node& node) {
    return std::ranges::any_of(CalleesOf(node, graph), [&](const Callee& callee) {
      return callee.function == target ||
             (seen.size() < kMaxFunctionNesting * kMaxFunctionNesting &&
              seen.insert(callee.function).second &&
              Reaches(*callee.function->graph, target, seen));
    });
  });
}

// Returns null unless the node only calls one function, which can take its place.
const Function* FindInlinable(const Node& node, const Graph& graph) {
  const std::vector<Callee> callees = CalleesOf(node, graph);
  if (callees.size() != 1 || absl::EndsWith(node.op, "Case")) return nullptr;
  const Function* const function = callees[0].function;
  std::set<const Function*> seen;
  return HasSwitch(*function->graph) || Reaches(*function->graph, function, seen) ? nullptr
                                                                                  : function;
}

// The call's name stays, for a node that gives its results once its effects are done.
void AppendInlined(const Node& call, const Function& function, proto::GraphDef& message) {
  const std::string prefix = absl::StrCat(call.name, "/");
  const auto& given = call.message->input();
  const auto controls = std::ranges::subrange(given.begin() + std::ssize(call.inputs), given.end());
  FunctionParts parts = TakeApart(function);
  for (int id = 0; id < parts.body.node_size(); ++id) {
    proto::NodeDef& node = *message.add_node() = std::move(*parts.body.mutable_node(id));
    node.set_name(prefix + node.name());
    if (node.device().empty()) node.set_device(call.message->device());
    for (std::string& input : *node.mutable_input())
      input.insert(input.starts_with('^') ? 1 : 0, prefix);
    const bool is_source = node.input().empty();
    if (id < std::ssize(function.parameters)) {
      node.set_op("Identity");
      node.clear_attr();
      node.add_input(given[id]);
    }
    if (is_source) node.mutable_input()->Add(controls.begin(), controls.end());
  }
  proto::NodeDef& end = *message.add_node();
  end.set_name(std::string(call.name));
  end.set_op(parts.results.empty() ? "NoOp" : "IdentityN");
  for (const auto& [tensor, dtype] : parts.results) end.add_input(prefix + tensor);
  for (const std::string& effect : std::set(parts.effects.begin(), parts.effects.end()))
    end.add_input(absl::StrCat("^", prefix, effect));
  end.mutable_input()->Add(controls.begin(), controls.end());
}

// Counts the nodes that inlining would give. It stops just past the limit, and counts a recursive
// call as one node.
int64_t CountUnfolded(const Graph& graph, size_t depth,
                      std::map<const Function*, int64_t>& counts) {
  int64_t total = std::ssize(graph.nodes());
  if (depth == kMaxFunctionNesting) return total;
  for (const Node& node : graph.nodes()) {
    for (const Callee& callee : CalleesOf(node, graph)) {
      const auto [count, is_new] = counts.try_emplace(callee.function, 0);
      if (is_new) count->second = CountUnfolded(*callee.function->graph, depth + 1, counts);
      total += count->second;
    }
  }
  return std::min(total, kMaxOpsInPlan + 1);
}

absl::Status CheckNodeCount(int64_t count) {
  if (count <= kMaxOpsInPlan) return absl::OkStatus();
  return InvalidArgument("with its functions, the graph has over ", kMaxOpsInPlan, " nodes");
}

}  // namespace

absl::Status CheckUnfoldedSize(const Graph& graph) {
  std::map<const Function*, int64_t> counts;
  return CheckNodeCount(CountUnfolded(graph, 0, counts));
}

absl::StatusOr<std::shared_ptr<const Graph>> InlineCalls(std::shared_ptr<const Graph> graph) {
  RETURN_IF_ERROR(CheckUnfoldedSize(*graph));
  while (!HasSwitch(*graph)) {
    proto::GraphDef message;
    bool has_inlined = false;
    for (const Node& node : graph->nodes()) {
      const Function* const function = FindInlinable(node, *graph);
      has_inlined |= function != nullptr;
      if (function != nullptr) {
        AppendInlined(node, *function, message);
      } else {
        *message.add_node() = *node.message;
      }
      RETURN_IF_ERROR(CheckNodeCount(message.node_size()));
    }
    if (!has_inlined) break;
    ASSIGN_OR_RETURN(graph, FinishGraph(std::move(message), *graph));
  }
  return graph;
}

absl::StatusOr<std::shared_ptr<const Graph>> OpenCalls(const std::shared_ptr<const Graph>& graph,
                                                       const StepSpec& step) {
  return absl::IsNotFound(ResolveStep(graph, step).status()) ? InlineCalls(graph) : graph;
}

}  // namespace graphtap
