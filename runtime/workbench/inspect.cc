#include "graphtap/runtime/inspect.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "base/status.h"
#include "runtime/graph/origin.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/lower.h"
#include "runtime/plan/subgraph.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"
#include "runtime/workbench/probe.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

// Returns the nodes that nothing reads and that compute something from a placeholder, or from
// anything if the graph has none; and the groups that nothing waits for, but for those of a saver.
StepSpec GuessStep(const Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes();
  const bool has_inputs = std::ranges::count(nodes, "Placeholder", &Node::op) > 0;
  std::vector<bool> is_read(nodes.size());
  std::vector<bool> follows_input(nodes.size());
  for (const int id : graph.order()) {
    follows_input[id] = !has_inputs || nodes[id].op == "Placeholder";
    for (const TensorId input : nodes[id].inputs) {
      is_read[input.node] =
          is_read[input.node] || nodes[id].op_def == nullptr || !nodes[id].op_def->logs;
      follows_input[id] = follows_input[id] || follows_input[input.node];
    }
    for (const int input : nodes[id].control_inputs) is_read[input] = true;
  }
  StepSpec step;
  for (size_t id = 0; id < nodes.size(); ++id) {
    const Node& node = nodes[id];
    const bool is_effect = node.is_typed && (node.outputs.empty() || node.op_def->logs ||
                                             node.op_def->writes_variables);
    if (!is_read[id] && follows_input[id] && !node.inputs.empty() && !is_effect)
      step.fetches.emplace_back(node.name);
    const std::string name = absl::AsciiStrToLower(node.name);
    const auto says = [&](const char* word) { return absl::StrContains(name, word); };
    if (!is_read[id] && node.op == "NoOp" && !says("init") && !says("save") && !says("restore"))
      step.targets.emplace_back(node.name);
  }
  return step;
}

class Inspector {
 public:
  Inspector(const Probe& probe, const std::map<std::string, FlopCounter, std::less<>>& counters,
            Inspection& found)
      : probe_(probe), counters_(counters), found_(found) {}

  absl::Status Visit(const Subgraph& part, const std::string& prefix, bool runs) {
    const Graph& graph = *part.graph;
    if (std::ssize(found_.nodes) > kMaxOpsInPlan)
      return InvalidArgument("with its functions, the graph has over ", kMaxOpsInPlan, " nodes");
    const std::vector<bool> needed = FindNeeded({part.graph, {}, part.results, part.effects});
    for (const int id : graph.order()) {
      const Node& node = graph.nodes()[id];
      // A function that does not run is not looked into, as it is usually a saver.
      for (const Callee& callee :
           runs&& needed[id] ? CalleesOf(node, graph) : std::vector<Callee>()) {
        if (callers_.size() == kMaxFunctionNesting || !callers_.insert(callee.function).second)
          continue;
        RETURN_IF_ERROR(Visit(*callee.function, prefix + callee.prefix, true));
        callers_.erase(callee.function);
      }
      if (!prefix.empty() && node.op == "Placeholder") continue;
      NodeFacts& facts = found_.nodes.emplace_back(
          NodeFacts{absl::StrCat(prefix, node.name), &node, runs && needed[id]});
      facts.logs = node.op_def != nullptr && node.op_def->logs;
      facts.is_unsupported = node.op_def == nullptr && !absl::StartsWith(node.op, kBrokenOp);
      AddShapes(facts);
      if (!facts.runs) continue;
      AddCosts(graph, prefix, facts);
      CountParameters(facts);
      if (prefix.empty() && absl::StartsWith(node.op, "Placeholder"))
        found_.inputs.push_back(facts.name);
    }
    return absl::OkStatus();
  }

 private:
  const ObservedShape* Find(const std::string& node, int output) const {
    const auto found = probe_.tensors.find(TensorName(node, output));
    return found == probe_.tensors.end() ? nullptr : &found->second;
  }

  void AddShapes(NodeFacts& facts) const {
    for (int k = 0; k < std::ssize(facts.node->outputs); ++k) {
      const ObservedShape* const seen =
          facts.node->op == "Placeholder" ? nullptr : Find(facts.name, k);
      facts.outputs.push_back(
          {IsVariable(*facts.node) ? facts.node->Get<DType>("dtype") : facts.node->outputs[k].dtype,
           seen != nullptr ? seen->shape : DeclaredShape(*facts.node, k)});
    }
  }

  void AddCosts(const Graph& graph, const std::string& prefix, NodeFacts& facts) const {
    const Node& node = *facts.node;
    // A call's costs are counted at the nodes in it, and a variable's at its readers.
    if (IsVariable(node) || node.op == "NoOp" || !CalleesOf(node, graph).empty()) {
      facts.flops = 0;
      facts.bytes = 0;
    }
    const ObservedShape* const made = Find(facts.name, 0);
    if (made == nullptr || made->count == 0 || facts.flops) return;
    double bytes = 0;
    const auto add = [&](const Shape& shape, DType dtype, std::vector<Shape>& shapes) {
      bytes += static_cast<double>(Product(shapes.emplace_back(shape)) * ElementBytes(dtype));
    };
    std::vector<Shape> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Node& source = graph.nodes()[node.inputs[i].node];
      const ObservedShape* const seen =
          Find(absl::StrCat(prefix, source.name), node.inputs[i].output);
      const bool is_handle = StorageType(node.input_dtypes[i]) == DType::kResource;
      Shape shape = {0};
      if (seen != nullptr) {
        shape = seen->first;
      } else if (!is_handle) {
        shape = DeclaredShape(source, 0).dims.value_or(Shape{-1});
      }
      if (!CountElements(shape).ok()) return;
      add(shape, node.input_dtypes[i], inputs);
    }
    std::vector<Shape> outputs;
    for (int k = 0; k < std::ssize(node.outputs); ++k) {
      if (const ObservedShape* const seen = Find(facts.name, k))
        add(seen->first, node.outputs[k].dtype, outputs);
    }
    const auto times = static_cast<double>(made->count);
    facts.bytes = times * bytes;
    if (const auto counter = counters_.find(node.op); counter != counters_.end())
      facts.flops = times * counter->second(node, inputs, outputs);
  }

  void CountParameters(const NodeFacts& facts) {
    if (facts.outputs.empty() || !facts.outputs[0].shape.dims) return;
    const auto& [dtype, shape] = facts.outputs[0];
    const bool is_weight = facts.node->op == "Const" && !shape.dims->empty() &&
                           (IsOneOf(kFloatTypes, dtype) || dtype == DType::kQint8);
    if ((!is_weight && !IsVariable(*facts.node)) || !counted_.insert(facts.node).second) return;
    const int64_t count = CountElements(*shape.dims).value_or(0);
    found_.parameters += count;
    found_.parameter_bytes += count * ElementBytes(dtype);
  }

  const Probe& probe_;
  const std::map<std::string, FlopCounter, std::less<>>& counters_;
  Inspection& found_;
  std::set<const Function*> callers_;
  std::set<const Node*> counted_;
};

// Moves what is known of the importer's helper nodes to the model's own, and drops the helpers.
void FoldHelpers(std::vector<NodeFacts>& nodes) {
  absl::flat_hash_map<absl::string_view, NodeFacts*> owners;
  for (NodeFacts& facts : nodes) {
    const Node& node = *facts.node;
    if (node.origin.name.empty() || IsHelper(node)) continue;
    facts.name = std::string(node.name);
    owners.emplace(node.origin.name, &facts);
  }
  // A total is unknown if any part is.
  const auto add = [](std::optional<double> part, std::optional<double>& total) {
    total = part && total ? std::optional(*total + *part) : std::nullopt;
  };
  for (const NodeFacts& helper : nodes) {
    const auto owner = owners.find(helper.node->origin.name);
    if (!IsHelper(*helper.node) || owner == owners.end()) continue;
    NodeFacts& facts = *owner->second;
    facts.runs |= helper.runs;
    facts.logs |= helper.logs;
    facts.is_unsupported |= helper.is_unsupported;
    if (!helper.runs || helper.outputs.empty() || helper.outputs[0].dtype == DType::kVariant)
      continue;
    add(helper.flops, facts.flops);
    add(helper.bytes, facts.bytes);
  }
  std::erase_if(nodes, [](const NodeFacts& facts) { return IsHelper(*facts.node); });
}

}  // namespace

absl::StatusOr<Inspection> Inspect(
    const LoadedModel& model, StepSpec step,
    const std::map<std::string, FlopCounter, std::less<>>& counters) {
  if (step.fetches.empty() && step.targets.empty()) step = GuessStep(*model.graph);
  ASSIGN_OR_RETURN(const Subgraph part, ResolveStep(model.graph, {{}, step.fetches, step.targets}));
  const Probe probe = ProbeShapes(model, part);
  Inspection found{.outputs = step.fetches, .trouble = probe.trouble};
  RETURN_IF_ERROR(Inspector(probe, counters, found).Visit(part, "", true));
  FoldHelpers(found.nodes);
  return found;
}

}  // namespace graphtap
