#include "base/status.h"
#include "runtime/passes/passes.h"
#include "runtime/plan/lower.h"
#include "runtime/plan/subgraph.h"
#include "runtime/workbench/export.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

void StripCheck(proto::NodeDef& node) {
  const bool hands_on = node.op() == "Print" || node.op() == "CheckNumerics";
  if (!hands_on && node.op() != "PrintV2" && node.op() != "Assert") return;
  node.set_op(hands_on ? "Identity" : "NoOp");
  const auto type =
      node.attr().contains("T") && hands_on ? std::optional(node.attr().at("T")) : std::nullopt;
  node.clear_attr();
  if (type) (*node.mutable_attr())["T"] = *type;
  auto& inputs = *node.mutable_input();
  const auto first = inputs.begin() + (hands_on && !inputs.empty() ? 1 : 0);
  inputs.erase(first, std::find_if(first, inputs.end(), [](const std::string& input) {
                 return input.starts_with('^');
               }));
}

// Every placeholder is fed, and a node that is fetched has all its outputs up to that one fetched.
absl::StatusOr<Subgraph> ResolveWhole(const std::shared_ptr<const Graph>& graph,
                                      const StepSpec& step) {
  ASSIGN_OR_RETURN(Subgraph part, ResolveStep(graph, {{}, step.fetches, step.targets}));
  for (int id = 0; id < std::ssize(graph->nodes()); ++id) {
    const Node& node = graph->nodes()[id];
    if (node.op_def == nullptr)
      return node.Blame(absl::NotFoundError("graphtap does not have this op"));
    if (node.op == "Placeholder") part.parameters.push_back({id});
  }
  std::set<TensorId> results;
  for (TensorId result : part.results) {
    for (; result.output >= 0; --result.output) results.insert(result);
  }
  part.results.assign(results.begin(), results.end());
  return part;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Graph>> StripChecks(const Graph& graph) {
  proto::GraphDef message = graph.message();
  std::ranges::for_each(*message.mutable_node(), StripCheck);
  for (proto::FunctionDef& function : *message.mutable_library()->mutable_function())
    std::ranges::for_each(*function.mutable_node_def(), StripCheck);
  return FinishGraph(std::move(message), graph);
}

absl::StatusOr<Transformed> Optimize(const std::shared_ptr<const Graph>& graph,
                                     const StepSpec& step, const OptimizeOptions& options) {
  ASSIGN_OR_RETURN(const Transformed part, Extract(graph, step));
  ASSIGN_OR_RETURN(auto flat, InlineCalls(part.graph));
  if (options.strips_checks) {
    ASSIGN_OR_RETURN(flat, StripChecks(*flat));
  }
  ASSIGN_OR_RETURN(const Subgraph whole, ResolveWhole(flat, step));
  Body body;
  PlanBudget budget;
  RETURN_IF_ERROR(Lower(whole, {"", /*inline_calls=*/false, &budget}, body));

  const SessionOptions settings;
  Resources resources;
  const auto no_value = [](Variable&) { return Tensor(); };
  const PassContext context{flat->registry(),    settings, resources, no_value, NumericsCheck::kOff,
                            /*is_for_file=*/true};
  Simplify(body, context);
  // A Pad stays a node: TensorFlow 2.19 aborts on a biased depthwise layer with explicit padding.
  FoldBatchNorms(body, context);
  body.Sweep();
  if (options.fuses) FusePostOps(body, context);
  body.Sweep();
  ASSIGN_OR_RETURN(auto made, FinishGraph(ExportBody(body, whole), *flat));
  return Continue(part, std::move(made));
}

}  // namespace graphtap
