// A frozen variable's handle becomes its value, and so each op that had the handle is changed for
// one that takes the value, down through every function.

#include <absl/container/flat_hash_set.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "graphtap/runtime/resources.h"
#include "runtime/graph/attr_value.h"
#include "runtime/graph/function_def.h"
#include "runtime/graph/node_types.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/lower.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

using DTypes = std::vector<DType>;

void SetAttr(proto::NodeDef& node, const std::string& name, const AttrValue& value) {
  (*node.mutable_attr())[name] = EncodeAttr(value);
}

void BecomeOp(proto::NodeDef& node, const std::string& op,
              const std::map<std::string, AttrValue>& attrs = {}) {
  node.set_op(op);
  node.clear_attr();
  node.clear_experimental_type();
  for (const auto& [name, value] : attrs) SetAttr(node, name, value);
}

class Retyper {
 public:
  // `message` is a copy of the graph's, to change.
  Retyper(const Graph& graph, proto::GraphDef& message, proto::FunctionDefLibrary& added,
          size_t depth)
      : graph_(graph), message_(message), added_(added), depth_(depth) {}

  void Mark(TensorId id, DType dtype) { frozen_[id] = dtype; }

  absl::Status Run() {
    for (const int id : graph_.order()) {
      const Node& node = graph_.nodes()[id];
      const auto is_frozen = [&](TensorId input) { return frozen_.contains(input); };
      if (std::ranges::any_of(node.inputs, is_frozen) && node.is_typed)
        RETURN_IF_ERROR(node.Blame(Retype(id, *message_.mutable_node(id))));
    }
    return absl::OkStatus();
  }

 private:
  DType Now(TensorId id, DType before) const {
    return frozen_.contains(id) ? frozen_.at(id) : before;
  }

  absl::Status Retype(int id, proto::NodeDef& message) {
    const Node& node = graph_.nodes()[id];
    DTypes inputs = node.input_dtypes;
    bool takes_handle = false;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!frozen_.contains(node.inputs[i])) continue;
      takes_handle |= inputs[i] == DType::kResource || TakesRef(node, i);
      inputs[i] = frozen_.at(node.inputs[i]);
    }
    if (!takes_handle) return absl::OkStatus();
    for (const char* const hint : {"_output_shapes", "_handle_data", "_read_only_resource_inputs"})
      message.mutable_attr()->erase(hint);
    message.clear_experimental_type();
    if (const auto callees = CalleesOf(node, graph_); !callees.empty())
      return RetypeCall(id, callees, inputs, message);
    const bool is_flow = node.op_def != nullptr && node.op_def->flow != Flow::kNone;
    const std::string plain(absl::StripPrefix(node.op, "Ref"));
    if (node.op == "IdentityN") {
      SetAttr(message, "T", inputs);
      for (int k = 0; k < std::ssize(inputs); ++k) {
        if (frozen_.contains(node.inputs[k])) Mark({id, k}, inputs[k]);
      }
    } else if (is_flow || plain == "Identity") {
      const DType dtype =
          *std::ranges::find_if(inputs, [](DType each) { return each != DType::kResource; });
      message.set_op(plain);
      SetAttr(message, "T", dtype);
      Mark({id, 0}, dtype);
      if (plain == "Switch") Mark({id, 1}, dtype);
    } else {
      return RetypeReader(node, inputs, message);
    }
    return absl::OkStatus();
  }

  absl::Status RetypeReader(const Node& node, const DTypes& inputs, proto::NodeDef& message) {
    if (node.op == "ReadVariableOp") {
      BecomeOp(message, "Identity", {{"T", inputs[0]}});
    } else if (node.op == "VariableShape") {
      BecomeOp(message, "Shape", {{"T", inputs[0]}, {"out_type", node.outputs[0].dtype}});
    } else if (node.op == "ResourceGatherNd") {
      BecomeOp(message, "GatherNd", {{"Tparams", inputs[0]}, {"Tindices", inputs[1]}});
    } else if (node.op == "ResourceGather") {
      const auto batch_dims = node.Get<int64_t>("batch_dims");
      BecomeOp(message, "GatherV2",
               {{"Tparams", inputs[0]},
                {"Tindices", inputs[1]},
                {"Taxis", DType::kInt64},
                {"batch_dims", batch_dims}});
      proto::NodeDef& axis = *message_.add_node();
      axis.set_name(message.name() + "/frozen_axis");
      BecomeOp(axis, "Const", {{"dtype", DType::kInt64}, {"value", Tensor::Scalar(batch_dims)}});
      axis.add_input(
          // This keeps it in the same loop frame.
          absl::StrCat("^", graph_.nodes()[node.inputs[1].node].name));
      message.add_input(axis.name());
      std::rotate(message.mutable_input()->begin() + 2, message.mutable_input()->end() - 1,
                  message.mutable_input()->end());
    } else if (node.op == "VarIsInitializedOp" || node.op == "IsVariableInitialized") {
      BecomeOp(message, "Const", {{"dtype", DType::kBool}, {"value", Tensor::Scalar(true)}});
      message.set_input(0, absl::StrCat("^", graph_.nodes()[node.inputs[0].node].name));
    } else if (node.op == "DisableCopyOnRead") {
      BecomeOp(message, "NoOp");
      message.set_input(0, absl::StrCat("^", graph_.nodes()[node.inputs[0].node].name));
    } else {
      return absl::FailedPreconditionError("the step changes a variable, so it cannot be frozen");
    }
    return absl::OkStatus();
  }

  absl::Status RetypeCall(int id, std::span<const Callee> callees, const DTypes& inputs,
                          proto::NodeDef& message) {
    if (depth_ == kMaxFunctionNesting)
      return InvalidArgument("functions are nested over ", kMaxFunctionNesting, " deep");
    const Node& node = graph_.nodes()[id];
    const size_t first = inputs.size() - callees[0].function->parameters.size();
    DTypes outputs;
    for (size_t k = 0; k < callees.size(); ++k) {
      const Function& function = *callees[k].function;
      FunctionParts parts = TakeApart(function);
      Retyper inner(*function.graph, parts.body, added_, depth_ + 1);
      for (size_t i = first; i < inputs.size(); ++i) {
        if (inputs[i] == node.input_dtypes[i]) continue;
        inner.Mark(function.parameters[i - first], inputs[i]);
        SetAttr(*parts.body.mutable_node(static_cast<int>(i - first)), "dtype", inputs[i]);
      }
      RETURN_IF_ERROR(inner.Run());
      outputs.clear();
      for (size_t i = 0; i < parts.results.size(); ++i)
        outputs.push_back(parts.results[i].second =
                              inner.Now(function.results[i], function.result_dtypes[i]));
      RenameCallee(message, k, parts.name = NameCopy(function, added_), graph_.registry());
      *added_.add_function() = MakeFunctionDef(
          std::move(parts), [&](absl::string_view op) { return graph_.library().FindOp(op); });
    }
    for (int k = 0; k < std::ssize(outputs); ++k) {
      if (outputs[k] != node.outputs[k].dtype) Mark({id, k}, outputs[k]);
    }
    message.mutable_attr()->erase("output_shapes");
    if (graph_.registry().FindOp(node.op) == nullptr) {
      message.clear_attr();  // The copy has no placeholders for them to fill.
    } else if (message.attr().contains("Tin")) {
      SetAttr(message, "Tin", DTypes(inputs.begin() + static_cast<ptrdiff_t>(first), inputs.end()));
      SetAttr(message, "Tout", outputs);
    } else {
      SetAttr(message, "T", outputs);
    }
    return absl::OkStatus();
  }

  const Graph& graph_;
  proto::GraphDef& message_;
  proto::FunctionDefLibrary& added_;
  const size_t depth_;
  std::map<TensorId, DType> frozen_;
};

}  // namespace

absl::StatusOr<Transformed> Freeze(const std::shared_ptr<const Graph>& graph, const StepSpec& step,
                                   const std::map<std::string, Tensor>& values) {
  ASSIGN_OR_RETURN(const Transformed part, Extract(graph, step));
  RETURN_IF_ERROR(CheckUnfoldedSize(*part.graph));
  proto::GraphDef message = part.graph->message();
  Retyper retyper(*part.graph, message, *message.mutable_library(), 0);
  for (int id = 0; id < std::ssize(part.graph->nodes()); ++id) {
    const Node& node = part.graph->nodes()[id];
    if (!IsVariable(node)) continue;
    const auto value = values.find(SharedName(node));
    if (value == values.end() || !value->second.has_value())
      return node.Blame(absl::FailedPreconditionError(
          "the variable has no value; run what initialises it first"));
    BecomeOp(*message.mutable_node(id), "Const",
             {{"dtype", value->second.dtype()}, {"value", value->second}});
    retyper.Mark({id}, value->second.dtype());
  }
  RETURN_IF_ERROR(retyper.Run());
  ASSIGN_OR_RETURN(auto frozen, FinishGraph(std::move(message), *part.graph));
  return Continue(part, std::move(frozen));
}

}  // namespace graphtap
