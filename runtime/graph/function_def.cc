#include "runtime/graph/function_def.h"

#include "runtime/graph/names.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {

uint64_t CountTensors(const OpDef::Types& types,
                      const google::protobuf::Map<std::string, proto::AttrValue>& attrs) {
  if (types.number_attr.empty() && types.list_attr.empty()) return 1;
  const auto found = attrs.find(types.number_attr + types.list_attr);
  if (found == attrs.end()) return 0;
  return types.list_attr.empty() ? found->second.i() : found->second.list().type_size();
}

proto::FunctionDef MakeFunctionDef(FunctionParts parts,
                                   absl::FunctionRef<const OpDef*(absl::string_view)> find_op) {
  proto::FunctionDef function;
  proto::OpDef& signature = *function.mutable_signature();
  signature.set_name(parts.name);
  absl::flat_hash_map<std::string, const proto::NodeDef*> nodes;  // Null for a parameter.
  for (proto::NodeDef& node : *parts.body.mutable_node()) {
    const proto::NodeDef*& entry = nodes[node.name()];
    if (node.op() == "Placeholder" && node.attr().contains("dtype")) {
      proto::OpDef::ArgDef& parameter = *signature.add_input_arg();
      parameter.set_name(node.name());
      parameter.set_type(node.attr().at("dtype").type());
      continue;
    }
    const OpDef* const op = find_op(node.op());
    if (op == nullptr || !op->is_pure) signature.set_is_stateful(true);
    entry = &(*function.add_node_def() = std::move(node));
  }
  const auto translate = [&](const std::string& tensor) {
    const auto [name, output] = nodes.contains(tensor)
                                    ? std::pair<absl::string_view, int>(tensor, 0)
                                    : SplitTensorName(tensor);
    const auto found = nodes.find(name);
    if (found == nodes.end()) return tensor;
    if (found->second == nullptr) return std::string(name);
    const OpDef* const op = find_op(found->second->op());
    uint64_t index = output;
    for (size_t k = 0; op != nullptr && k < op->outputs.size(); ++k) {
      const uint64_t count = CountTensors(op->outputs[k].types, found->second->attr());
      if (index < count) {
        // An ONNX name can look like this too, and would then mean its own node.
        std::string spelt = absl::StrCat(name, ":", op->outputs[k].name, ":", index);
        return nodes.contains(spelt) ? tensor : spelt;
      }
      index -= count;
    }
    return tensor;
  };
  for (proto::NodeDef& node : *function.mutable_node_def()) {
    for (std::string& input : *node.mutable_input()) input = translate(input);
  }
  for (const auto& [tensor, dtype] : parts.results) {
    proto::OpDef::ArgDef& result = *signature.add_output_arg();
    result.set_name(absl::StrCat("result", signature.output_arg_size()));
    result.set_type(ToProto(dtype));
    (*function.mutable_ret())[result.name()] = translate(tensor);
  }
  for (const std::string& effect : std::set(parts.effects.begin(), parts.effects.end())) {
    signature.add_control_output(effect);
    (*function.mutable_control_ret())[effect] = effect;
  }
  return function;
}

FunctionParts TakeApart(const Function& function) {
  const std::vector<Node>& nodes = function.graph->nodes();
  FunctionParts parts{function.name, function.graph->message()};
  for (size_t i = 0; i < function.results.size(); ++i) {
    const auto [node, output] = function.results[i];
    parts.results.emplace_back(TensorName(nodes[node].name, output), function.result_dtypes[i]);
  }
  for (const int id : function.effects) {
    if (nodes[id].op != "Placeholder") parts.effects.emplace_back(nodes[id].name);
  }
  return parts;
}

std::string NameCopy(const Function& function, const proto::FunctionDefLibrary& added) {
  std::string name = absl::StrCat(function.name, "_", added.function_size(), "_copy");
  while (function.graph->library().FindOp(name) != nullptr) name += "_copy";
  return name;
}

}  // namespace graphtap
