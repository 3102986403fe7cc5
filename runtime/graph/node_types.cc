#include "runtime/graph/node_types.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "base/text.h"
#include "runtime/graph/attr_value.h"

namespace graphtap {
namespace {

bool IsVariadic(const OpDef::Types& types) {
  return !types.number_attr.empty() || !types.list_attr.empty();
}

class TypeResolver {
 public:
  TypeResolver(std::span<const Node> nodes, Node& node, proto::NodeDef& message)
      : nodes_(nodes), node_(node), op_(*node.op_def), attrs_(*message.mutable_attr()) {}

  absl::Status Resolve(int64_t& outputs_left) {
    RETURN_IF_ERROR(CheckGivenAttrs());
    RETURN_IF_ERROR(InferFromInputs());
    InferConstDType();
    for (const auto& [name, attr] : op_.attrs) {
      if (attrs_.contains(name)) continue;
      if (!attr.is_required) {
        Infer(name, attr.value);
      } else if (HasUntypedInput()) {
        return absl::OkStatus();
      } else {
        return InvalidArgument("the attribute '", name, "' is missing");
      }
    }
    RETURN_IF_ERROR(CheckInputs());
    for (const OpDef::Arg& arg : op_.outputs) {
      ASSIGN_OR_RETURN(const std::vector<DType> dtypes, Expand(arg.types, outputs_left));
      outputs_left -= std::ssize(dtypes);
      for (const DType dtype : dtypes) node_.outputs.push_back({dtype, arg.types.is_ref});
    }
    if (op_.forwards_ref) node_.outputs[0].is_ref = InputType(0).is_ref;
    node_.is_typed = true;
    return absl::OkStatus();
  }

 private:
  absl::Status CheckGivenAttrs() const {
    // A protobuf map has no fixed order, so the errors are sorted to give the same one each time.
    std::map<std::string, absl::Status> errors;
    for (const auto& [name, value] : attrs_) {
      if (absl::StartsWith(name, "_")) continue;  // These are hints for TensorFlow.
      if (const auto known = op_.attrs.find(name); known == op_.attrs.end()) {
        std::vector<absl::string_view> names;
        names.reserve(op_.attrs.size());
        for (const auto& entry : op_.attrs) names.emplace_back(entry.first);
        errors[name] =
            InvalidArgument("there is no attribute '", name, "'", DidYouMean(name, names));
      } else if (auto status = CheckAttrType(value, known->second.value); !status.ok()) {
        errors[name] = Within(absl::StrCat("attribute '", name, "'"), status);
      }
    }
    return errors.empty() ? absl::OkStatus() : errors.begin()->second;
  }

  absl::Status InferFromInputs() {
    const size_t variadic = std::ranges::count_if(op_.inputs, IsVariadic, &OpDef::Arg::types);
    const size_t fixed = op_.inputs.size() - variadic;
    const size_t given = node_.inputs.size();
    if (given < fixed || (variadic == 0 && given > fixed)) {
      return InvalidArgument("the op takes ", variadic > 0 ? "at least " : "", fixed,
                             fixed == 1 ? " input" : " inputs", ", and the node has ", given);
    }
    if (variadic > 1) return absl::OkStatus();  // Only the attributes can say which is which.
    size_t next = 0;
    for (const auto& [name, types] : op_.inputs) {
      std::vector<DType> dtypes(IsVariadic(types) ? given - fixed : 1);
      for (DType& dtype : dtypes) dtype = InputType(next++).dtype;
      Infer(types.number_attr, static_cast<int64_t>(dtypes.size()));
      if (std::ranges::count(dtypes, DType::kInvalid) > 0) continue;
      Infer(types.list_attr, dtypes);
      if (!dtypes.empty()) Infer(types.type_attr, dtypes[0]);
    }
    return absl::OkStatus();
  }

  void InferConstDType() {
    if (op_.name == "Const" && attrs_.contains("value") && !attrs_.contains("dtype")) {
      const proto::DataType dtype = attrs_["value"].tensor().dtype();
      attrs_["dtype"].set_type(dtype);
    }
  }

  absl::Status CheckInputs() {
    size_t next = 0;
    for (const auto& [name, types] : op_.inputs) {
      ASSIGN_OR_RETURN(const std::vector<DType> dtypes, Expand(types, kMaxOutputsInGraph));
      for (const DType wanted : dtypes) {
        if (next < node_.inputs.size()) RETURN_IF_ERROR(CheckInput(next, wanted, types.is_ref));
        node_.input_dtypes.push_back(wanted);
        ++next;
      }
    }
    if (next == node_.inputs.size()) return absl::OkStatus();
    return InvalidArgument("the attributes call for ", next, " inputs, and the node has ",
                           node_.inputs.size());
  }

  absl::Status CheckInput(size_t index, DType wanted, bool wants_ref) const {
    const OutputType given = InputType(index);
    if (given.dtype == DType::kInvalid || (given.dtype == wanted && (given.is_ref || !wants_ref))) {
      return absl::OkStatus();
    }
    return InvalidArgument("input ", index, " ('", node_.message->input(static_cast<int>(index)),
                           "') is ", DTypeName(given.dtype), ", and must be ",
                           wants_ref ? "a variable of " : "", DTypeName(wanted));
  }

  absl::StatusOr<std::vector<DType>> Expand(const OpDef::Types& types, int64_t limit) const {
    if (!types.list_attr.empty()) return node_.Attr<std::vector<DType>>(types.list_attr);
    DType dtype = types.dtype;
    int64_t count = 1;
    if (!types.type_attr.empty()) {
      ASSIGN_OR_RETURN(dtype, node_.Attr<DType>(types.type_attr));
      if (dtype == DType::kInvalid)
        return InvalidArgument("'", types.type_attr, "' is not a dtype");
    }
    if (!types.number_attr.empty()) {
      ASSIGN_OR_RETURN(count, node_.Attr<int64_t>(types.number_attr));
    }
    if (count < 0) return InvalidArgument("'", types.number_attr, "' is ", count);
    if (count > limit)
      return InvalidArgument("the graph has over ", kMaxOutputsInGraph, " tensors");
    return std::vector<DType>(count, dtype);
  }

  void Infer(const std::string& name, const AttrValue& value) {
    if (!name.empty() && !attrs_.contains(name)) attrs_[name] = EncodeAttr(value);
  }

  OutputType InputType(size_t index) const {
    const TensorId input = node_.inputs[index];
    const Node& producer = nodes_[input.node];
    return producer.is_typed ? producer.outputs[input.output] : OutputType();
  }

  bool HasUntypedInput() const {
    return std::ranges::any_of(node_.inputs,
                               [&](TensorId id) { return !nodes_[id.node].is_typed; });
  }

  const std::span<const Node> nodes_;
  Node& node_;
  const OpDef& op_;
  google::protobuf::Map<std::string, proto::AttrValue>& attrs_;
};

}  // namespace

absl::Status ResolveTypes(std::span<const Node> nodes, Node& node, proto::NodeDef& message,
                          int64_t& outputs_left) {
  for (const auto [index, output] : node.inputs) {
    const Node& producer = nodes[index];
    if (producer.is_typed && output >= std::ssize(producer.outputs)) {
      return InvalidArgument("there is no input '", producer.name, ":", output, "': that node has ",
                             producer.outputs.size(), " output(s)");
    }
  }
  if (node.op_def == nullptr) return absl::OkStatus();
  return TypeResolver(nodes, node, message).Resolve(outputs_left);
}

bool TakesRef(const Node& node, size_t input) {
  // References come before any variadic argument, or are the only one.
  const std::vector<OpDef::Arg>& args = node.op_def->inputs;
  if (args.size() == 1) return args[0].types.is_ref;
  return input < args.size() && args[input].types.is_ref;
}

}  // namespace graphtap
