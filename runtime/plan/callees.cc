#include "runtime/plan/callees.h"

#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include "base/status.h"

namespace graphtap {
namespace {

bool Is(const Node& node, absl::string_view op) {
  return absl::StripPrefix(node.op, "Stateless") == op;
}
bool ChoosesBranch(const Node& node) { return Is(node, "If") || Is(node, "Case"); }

absl::Status CheckDTypes(absl::string_view verb, const Function& function,
                         std::span<const DType> declared, std::span<const DType> needed) {
  if (std::ranges::equal(declared, needed)) return absl::OkStatus();
  const auto name = [](std::string* out, DType dtype) { *out += DTypeName(dtype); };
  return InvalidArgument("the function '", function.name, "' ", verb, " (",
                         absl::StrJoin(declared, ", ", name), "), where the node has (",
                         absl::StrJoin(needed, ", ", name), ")");
}

// Each function, with what to put between the node's name and the names inside.
std::vector<std::pair<proto::NameAttrList, std::string>> ListCalls(const Node& node,
                                                                   const Registry& registry) {
  const auto& attrs = node.message->attr();
  const auto named = [&](const char* attr) {
    return std::pair(attrs.at(attr).func(), absl::StrCat(attr, "/"));
  };
  if (registry.FindOp(node.op) == nullptr) {
    proto::NameAttrList call;
    call.set_name(std::string(node.op));
    *call.mutable_attr() = attrs;
    return {{call, ""}};
  }
  if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall")
    return {{attrs.at("f").func(), ""}};
  if (Is(node, "If")) return {named("then_branch"), named("else_branch")};
  if (Is(node, "While")) return {named("cond"), named("body")};
  std::vector<std::pair<proto::NameAttrList, std::string>> branches;
  if (!Is(node, "Case")) return branches;
  for (const auto& branch : attrs.at("branches").list().func()) {
    branches.emplace_back(branch, absl::StrCat("branch", branches.size(), "/"));
  }
  return branches;
}

}  // namespace

absl::StatusOr<std::vector<Callee>> FindCallees(const Node& node, const FunctionLibrary& library) {
  std::vector<Callee> callees;
  for (const auto& [call, label] : ListCalls(node, library.registry())) {
    ASSIGN_OR_RETURN(const Function* const function, library.Instantiate(call));
    RETURN_IF_ERROR(CheckDTypes("takes", *function, function->parameter_dtypes,
                                std::span(node.input_dtypes).subspan(ChoosesBranch(node) ? 1 : 0)));
    std::vector<DType> outputs(node.outputs.size());
    std::ranges::transform(node.outputs, outputs.begin(), &OutputType::dtype);
    if (label != "cond/") {
      RETURN_IF_ERROR(CheckDTypes("returns", *function, function->result_dtypes, outputs));
    } else if (function->results.size() != 1) {
      return InvalidArgument("the condition '", function->name, "' must return one tensor");
    }
    callees.push_back({function, absl::StrCat(node.name, "/", label)});
  }
  return callees;
}

std::vector<Callee> CalleesOf(const Node& node, const Graph& graph) {
  if (!node.is_typed) return {};
  return FindCallees(node, graph.library()).value_or(std::vector<Callee>());
}

void RenameCallee(proto::NodeDef& node, size_t index, const std::string& function,
                  const Registry& registry) {
  if (registry.FindOp(node.op()) == nullptr) return node.set_op(function);
  const Node view{.op = node.op(), .message = &node};
  auto& attrs = *node.mutable_attr();
  if (Is(view, "Case")) {
    attrs["branches"].mutable_list()->mutable_func(static_cast<int>(index))->set_name(function);
    return;
  }
  const std::string label = ListCalls(view, registry)[index].second;
  const std::string attr = label.empty() ? "f" : label.substr(0, label.size() - 1);
  attrs[attr].mutable_func()->set_name(function);
}

bool IsCall(const Operation& op) { return op.callees.size() == 1 && !ChoosesBranch(op); }

std::span<const TensorId> ArgumentsOf(const Operation& op) {
  return std::span(op.inputs).subspan(ChoosesBranch(op) ? 1 : 0);
}

bool IsLoopInvariant(const Operation& op, int argument) {
  if (!Is(op, "While") || op.callees.size() != 2) return false;
  const Function& body = *op.callees[1].function;
  TensorId source = body.results[argument];
  const std::vector<Node>& nodes = body.graph->nodes();
  while (nodes[source.node].op == "Identity") {
    source = nodes[source.node].inputs[0];
  }
  return source == body.parameters[argument];
}

bool IsPassedUnchanged(const Operation& op, int argument) {
  return !Is(op, "While") || IsLoopInvariant(op, argument);
}

}  // namespace graphtap
