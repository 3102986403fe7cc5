#include "runtime/plan/lower.h"

#include "base/status.h"
#include "base/units.h"
#include "runtime/graph/node_types.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/subgraph.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

Flow FlowOf(const Node& node) { return node.op_def == nullptr ? Flow::kNone : node.op_def->flow; }

bool HasFlow(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node& node) { return FlowOf(node) != Flow::kNone; });
}

// A few bytes of a file can ask for gigabytes. A constant that is wrong by itself is left for its
// kernel to refuse.
absl::Status ChargeForConstant(const Node& node, PlanBudget& budget) {
  if (node.op != "Const") return absl::OkStatus();
  const auto value = node.message->attr().find("value");
  if (value == node.message->attr().end()) return absl::OkStatus();
  const proto::TensorProto& tensor = value->second.tensor();
  if (!tensor.tensor_content().empty()) return absl::OkStatus();
  auto bytes = static_cast<double>(ElementBytes(DTypeFromProto(tensor.dtype())));
  for (const auto& dim : tensor.tensor_shape().dim()) bytes *= static_cast<double>(dim.size());
  if (!(bytes >= 0 && bytes <= kMaxTensorBytes)) return absl::OkStatus();
  if (static_cast<uint64_t>(bytes) > budget.repeated_bytes) {
    return node.Blame(absl::ResourceExhaustedError("the constants that repeat a value take over " +
                                                   FormatBytes(kMaxTensorBytes)));
  }
  budget.repeated_bytes -= static_cast<uint64_t>(bytes);
  return absl::OkStatus();
}

// Appends one subgraph to a body. An inlined call has a Lowerer of its own.
class Lowerer {
 public:
  Lowerer(const Subgraph& source, LowerOptions options, Body& body, const Lowerer* caller)
      : source_(source),
        graph_(*source.graph),
        options_(std::move(options)),
        body_(body),
        caller_(caller),
        depth_(caller == nullptr ? 0 : caller->depth_ + 1) {}

  absl::StatusOr<std::vector<TensorId>> Append(std::span<const TensorId> arguments) {
    // Even a node that is pruned has taken time to look at.
    options_.budget->ops -= std::ssize(graph_.nodes()) + 1;
    if (options_.budget->ops < 0) {
      return absl::ResourceExhaustedError(
          absl::StrCat("with its functions, the step has over ", kMaxOpsInPlan, " nodes"));
    }
    for (size_t i = 0; i < arguments.size(); ++i) given_[source_.parameters[i]] = arguments[i];
    const std::vector<bool> needed = FindNeeded(source_);
    for (const int id : graph_.order()) {
      if (!needed[id]) continue;
      RETURN_IF_ERROR(ChargeForConstant(graph_.nodes()[id], *options_.budget));
      RETURN_IF_ERROR(AppendNode(id));
    }
    RETURN_IF_ERROR(CloseLoops());
    for (const int id : source_.effects) {
      if (op_of_[id] != kNoOp) body_[op_of_[id]].is_root = true;
    }
    std::vector<TensorId> results;
    results.reserve(source_.results.size());
    for (const TensorId result : source_.results) {
      results.push_back(ValueOf(Find(result), graph_.nodes()[result.node].name));
    }
    return results;
  }

 private:
  static constexpr int kNoOp = -1;

  TensorId Find(TensorId id) const {
    const auto given = given_.find(id);
    return given != given_.end() ? given->second : TensorId{op_of_[id.node], id.output};
  }

  bool IsRef(TensorId id) const {
    return body_[id.node].is_typed && body_[id.node].outputs[id.output].is_ref;
  }

  TensorId ValueOf(TensorId id, absl::string_view reader) {
    if (!IsRef(id)) return id;
    const OpDef* const op_def = graph_.registry().FindOp("ReadVariableOp");
    Operation read{{.name = reader,
                    .op = op_def->name,
                    .inputs = {id},
                    .op_def = op_def,
                    .is_typed = true,
                    .input_dtypes = {DType::kResource},
                    .outputs = {{body_[id.node].outputs[id.output].dtype}}}};
    read.may_be_dead = body_[id.node].may_be_dead;
    return {body_.Add(std::move(read))};
  }

  absl::Status AppendNode(int id) {
    const Node& node = graph_.nodes()[id];
    Operation op{node};
    if (!options_.prefix.empty()) op.name = body_.Keep(absl::StrCat(options_.prefix, node.name));
    op.flow = FlowOf(node);
    op.may_be_dead = op.flow != Flow::kNone;
    op.is_root = node.op_def != nullptr && !node.op_def->is_pure;
    ConnectControls(node, op);
    for (size_t i = 0; i < node.inputs.size(); ++i) RETURN_IF_ERROR(op.Blame(Connect(node, i, op)));
    if (node.is_typed) {
      absl::StatusOr<std::vector<Callee>> callees = FindCallees(op, graph_.library());
      RETURN_IF_ERROR(op.Blame(callees.status()));
      op.callees = *std::move(callees);
      if (node.op_def->forwards_ref) op.outputs[0].is_ref = IsRef(op.inputs[0]);
    }
    if (CanInline(op)) return Inline(id, op);
    op_of_[id] = body_.Add(std::move(op));
    return absl::OkStatus();
  }

  void ConnectControls(const Node& node, Operation& op) {
    op.control_inputs.clear();
    for (const int input : node.control_inputs) {
      if (op_of_[input] == kNoOp) continue;
      Operation& source = body_[op_of_[input]];
      if (source.may_be_dead) op.control_inputs.push_back(op_of_[input]);
      op.may_be_dead |= source.may_be_dead;
      source.is_root = true;
    }
  }

  absl::Status Connect(const Node& node, size_t index, Operation& op) {
    const TensorId from = node.inputs[index];
    if (FlowOf(graph_.nodes()[from.node]) == Flow::kNextIteration && !given_.contains(from)) {
      if (op.flow != Flow::kMerge) return InvalidArgument("only a Merge can read a NextIteration");
      back_edges_.emplace_back(&node - graph_.nodes().data(), index);
      return absl::OkStatus();
    }
    TensorId& input = op.inputs[index] = Find(from);
    Operation& producer = body_[input.node];
    op.may_be_dead |= producer.may_be_dead;
    if (!node.is_typed) return absl::OkStatus();
    if (producer.is_parameter) {
      // The output of an op that we lack has the type that its consumers expect.
      DType& dtype = producer.outputs[0].dtype;
      if (dtype == DType::kInvalid) dtype = node.input_dtypes[index];
      if (dtype != node.input_dtypes[index]) {
        return InvalidArgument("'", producer.name, "' is read as ", DTypeName(dtype), " and as ",
                               DTypeName(node.input_dtypes[index]));
      }
    }
    if (TakesRef(node, index)) {
      if (producer.is_typed && !IsRef(input)) {
        return InvalidArgument("input ", index, " is a variable: it cannot be fed");
      }
    } else if (index > 0 || !node.op_def->forwards_ref) {
      input = ValueOf(input, op.name);
    }
    return absl::OkStatus();
  }

  // The graph could not check a back edge's type, because its source comes later.
  absl::Status CloseLoops() {
    for (const auto& [merge_id, index] : back_edges_) {
      Operation& merge = body_[op_of_[merge_id]];
      const auto [next_id, output] = merge.inputs[index] =
          Find(graph_.nodes()[merge_id].inputs[index]);
      const Operation& next = body_[next_id];
      if (merge.is_typed && next.is_typed &&
          (output != 0 || next.outputs[0].dtype != merge.outputs[0].dtype ||
           next.outputs[0].is_ref != merge.outputs[0].is_ref)) {
        return merge.Blame(
            InvalidArgument("input ", index, " does not have the loop variable's type"));
      }
    }
    return absl::OkStatus();
  }

  bool CanInline(const Operation& op) const {
    if (!options_.inline_calls || !IsCall(op) || op.may_be_dead || depth_ >= kMaxFunctionNesting)
      return false;
    const Function* const function = op.callees[0].function;
    for (const Lowerer* outer = this; outer != nullptr; outer = outer->caller_) {
      if (&outer->source_ == function) return false;
    }
    return !HasFlow(*function->graph);
  }

  absl::Status Inline(int id, const Operation& call) {
    LowerOptions options = options_;
    options.prefix = call.callees[0].prefix;
    ASSIGN_OR_RETURN(const std::vector<TensorId> results,
                     Lowerer(*call.callees[0].function, options, body_, this).Append(call.inputs));
    const bool is_target = std::ranges::count(source_.effects, id) > 0 && caller_ == nullptr;
    for (int i = 0; i < std::ssize(results); ++i) {
      given_.try_emplace({id, i}, results[i]);
      body_[results[i].node].is_root |= is_target;
    }
    return absl::OkStatus();
  }

  const Subgraph& source_;
  const Graph& graph_;
  const LowerOptions options_;
  Body& body_;
  const Lowerer* const caller_;
  const size_t depth_;
  std::map<TensorId, TensorId> given_;  // Parameters, and the outputs of inlined calls.
  std::vector<int> op_of_ = std::vector<int>(graph_.nodes().size(), kNoOp);
  std::vector<std::pair<int, size_t>> back_edges_;  // A Merge node, and which of its inputs.
};

}  // namespace

absl::Status Lower(const Subgraph& source, const LowerOptions& options, Body& body) {
  std::vector<TensorId> arguments;
  for (const auto [id, output] : source.parameters) {
    const Node& node = source.graph->nodes()[id];
    const DType dtype = node.is_typed ? node.outputs[output].dtype : DType::kInvalid;
    Operation parameter{{.name = body.Keep(absl::StrCat(options.prefix, node.name)),
                         .op = node.op,
                         .is_typed = true,
                         .outputs = {{dtype}}}};
    parameter.is_parameter = true;
    arguments.push_back({body.Add(std::move(parameter))});
  }
  body.parameter_count = body.size();
  ASSIGN_OR_RETURN(body.results, Lowerer(source, options, body, nullptr).Append(arguments));
  body.Sweep();
  return absl::OkStatus();
}

}  // namespace graphtap
