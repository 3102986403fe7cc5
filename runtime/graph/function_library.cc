#include "runtime/graph/function_library.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "runtime/graph/function_def.h"
#include "runtime/graph/names.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

using Attrs = google::protobuf::Map<std::string, proto::AttrValue>;

OpDef AsOp(const proto::OpDef& signature) {
  OpDef op(signature.name());
  const auto types = [](const proto::OpDef::ArgDef& arg) {
    return arg.type_attr().empty() ? OpDef::Types(DTypeFromProto(arg.type()))
                                   : OpDef::Types(arg.type_attr().c_str());
  };
  for (const auto& arg : signature.input_arg()) op.Input(arg.name(), types(arg));
  for (const auto& arg : signature.output_arg()) op.Output(arg.name(), types(arg));
  return op;
}

// Makes a GraphDef of a FunctionDef, in which each parameter is a placeholder.
class Instantiator {
 public:
  Instantiator(const FunctionLibrary& library, const proto::FunctionDef& message,
               const Attrs& attrs)
      : library_(library), message_(message), attrs_(attrs) {
    for (const auto& arg : message.signature().input_arg()) by_name_[arg.name()] = nullptr;
    for (const proto::NodeDef& node : message.node_def()) by_name_[node.name()] = &node;
  }

  absl::StatusOr<Function> Instantiate() const {
    const proto::OpDef& signature = message_.signature();
    Function function{.name = signature.name()};
    proto::GraphDef graph;
    for (const auto& arg : signature.input_arg()) {
      ASSIGN_OR_RETURN(function.parameter_dtypes.emplace_back(), DTypeOf(arg));
      function.parameters.push_back({graph.node_size()});
      proto::NodeDef& node = *graph.add_node();
      node.set_name(arg.name());
      node.set_op("Placeholder");
      (*node.mutable_attr())["dtype"].set_type(ToProto(function.parameter_dtypes.back()));
    }
    for (const proto::NodeDef& node : message_.node_def()) {
      RETURN_IF_ERROR(Within("node '" + node.name() + "'", Translate(node, *graph.add_node())));
    }
    ASSIGN_OR_RETURN(function.graph, Graph::Create(std::move(graph), library_));
    for (const auto& arg : signature.output_arg()) {
      RETURN_IF_ERROR(Within("result '" + arg.name() + "'", AddResult(arg, function)));
    }
    RETURN_IF_ERROR(FindEffects(function));
    return function;
  }

 private:
  absl::StatusOr<const proto::AttrValue*> Bound(const std::string& name) const {
    const auto found = attrs_.find(name);
    if (found == attrs_.end()) return InvalidArgument("the call lacks the attribute '", name, "'");
    return &found->second;
  }

  absl::StatusOr<DType> DTypeOf(const proto::OpDef::ArgDef& arg) const {
    if (!arg.number_attr().empty() || !arg.type_list_attr().empty()) {
      return absl::UnimplementedError("the argument '" + arg.name() + "' is a list of tensors");
    }
    if (arg.type_attr().empty()) return DTypeFromProto(arg.type());
    ASSIGN_OR_RETURN(const proto::AttrValue* const value, Bound(arg.type_attr()));
    return DTypeFromProto(value->type());
  }

  absl::Status Translate(const proto::NodeDef& node, proto::NodeDef& translated) const {
    translated = node;
    for (std::string& input : *translated.mutable_input()) {
      ASSIGN_OR_RETURN(input, ToGraphName(input));
    }
    for (auto& [name, value] : *translated.mutable_attr()) {
      if (!value.has_placeholder()) continue;
      ASSIGN_OR_RETURN(const proto::AttrValue* const bound, Bound(value.placeholder()));
      value = *bound;
    }
    return absl::OkStatus();
  }

  // A function says "node:argument:K" where a graph says "node:N". An ONNX name can have colons of
  // its own, so this reads from the end, and a node's whole name comes first.
  absl::StatusOr<std::string> ToGraphName(const std::string& name) const {
    if (name.starts_with('^') || by_name_.contains(name)) return name;
    const auto [rest, within] = SplitTensorName(name);
    const size_t colon = rest.rfind(':');
    const auto node = by_name_.find(rest.substr(0, colon));
    if (rest == name || colon == absl::string_view::npos || node == by_name_.end()) return name;
    const OpDef* const op = node->second == nullptr ? nullptr : library_.FindOp(node->second->op());
    if (op == nullptr) return TensorName(node->first, within);
    uint64_t index = within;
    for (const OpDef::Arg& output : op->outputs) {
      if (output.name == rest.substr(colon + 1))
        return index == 0 ? std::string(node->first) : absl::StrCat(node->first, ":", index);
      index += CountTensors(output.types, node->second->attr());
    }
    if (by_name_.contains(rest)) return name;  // The colon is part of a node's name.
    return InvalidArgument("'", name, "': the op ", op->name, " has no output of that name");
  }

  absl::Status AddResult(const proto::OpDef::ArgDef& arg, Function& function) const {
    const auto source = message_.ret().find(arg.name());
    if (source == message_.ret().end()) return InvalidArgument("no tensor is given for it");
    ASSIGN_OR_RETURN(const std::string name, ToGraphName(source->second));
    ASSIGN_OR_RETURN(const TensorId id, function.graph->FindTensor(name));
    ASSIGN_OR_RETURN(const DType dtype, DTypeOf(arg));
    const Node& node = function.graph->nodes()[id.node];
    if (node.is_typed && node.outputs[id.output].dtype != dtype) {
      return InvalidArgument("'", name, "' is ", DTypeName(node.outputs[id.output].dtype),
                             ", and must be ", DTypeName(dtype));
    }
    function.results.push_back(id);
    function.result_dtypes.push_back(dtype);
    return absl::OkStatus();
  }

  // As in TensorFlow, a function runs every op that has an effect, whether it is used or not.
  absl::Status FindEffects(Function& function) const {
    for (const auto& [name, node] : message_.control_ret()) {
      ASSIGN_OR_RETURN(function.effects.emplace_back(), function.graph->FindNode(node));
    }
    const std::vector<Node>& nodes = function.graph->nodes();
    for (int id = 0; id < std::ssize(nodes); ++id) {
      const Node& node = nodes[id];
      const bool vouches = absl::StartsWith(node.op, "Stateless") || node.op == "PartitionedCall";
      if (node.op_def != nullptr && !node.op_def->is_pure && !vouches)
        function.effects.push_back(id);
    }
    return absl::OkStatus();
  }

  const FunctionLibrary& library_;
  const proto::FunctionDef& message_;
  const Attrs& attrs_;
  absl::flat_hash_map<absl::string_view, const proto::NodeDef*> by_name_;  // Null for a parameter.
};

}  // namespace

FunctionLibrary::FunctionLibrary(const proto::FunctionDefLibrary& message, const Registry& registry)
    : registry_(registry) {
  for (const proto::FunctionDef& function : message.function()) {
    entries_.emplace(function.signature().name(), Entry{&function, AsOp(function.signature())});
  }
}

const OpDef* FunctionLibrary::FindOp(absl::string_view name) const {
  if (const OpDef* const op = registry_.FindOp(name); op != nullptr) return op;
  const auto entry = entries_.find(name);
  return entry == entries_.end() ? nullptr : &entry->second.op;
}

absl::StatusOr<const Function*> FunctionLibrary::Instantiate(
    const proto::NameAttrList& call) const {
  const auto entry = entries_.find(call.name());
  if (entry == entries_.end()) {
    return absl::NotFoundError("the graph has no function '" + call.name() + "'");
  }
  const std::string key = absl::StrCat(call.name(), "(", AttrsKey(call.attr()));
  const MutexLock lock(mutex_);
  if (!instances_.contains(key)) {
    ASSIGN_OR_RETURN(
        Function function,
        Within("function '" + call.name() + "'",
               Instantiator(*this, *entry->second.message, call.attr()).Instantiate()));
    instances_.emplace(key, std::move(function));
  }
  return &instances_.at(key);
}

std::string AttrsKey(const Attrs& attrs) {
  std::map<absl::string_view, const proto::AttrValue*> sorted;
  for (const auto& [name, value] : attrs) {
    if (!absl::StartsWith(name, "_")) sorted[name] = &value;
  }
  std::string key;
  for (const auto& [name, value] : sorted) {
    absl::StrAppend(&key, name, "=", value->ByteSizeLong(), ":", value->SerializeAsString());
  }
  return key;
}

}  // namespace graphtap
