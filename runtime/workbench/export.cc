#include "runtime/workbench/export.h"

#include <absl/container/flat_hash_set.h>

#include "runtime/graph/attr_value.h"
#include "runtime/graph/names.h"

namespace graphtap {
namespace {

// Without a bound, the control inputs along a chain would grow as its square.
constexpr size_t kMaxHandedOn = 16;

class BodyExporter {
 public:
  BodyExporter(const Body& body, const Subgraph& step)
      : body_(body),
        step_(step),
        nodes_(step.graph->nodes()),
        names_(body.size()),
        origins_(body.size(), -1),
        replacements_(nodes_.size(), -1),
        awaited_(nodes_.size()) {}

  proto::GraphDef Export() {
    FindOrigins();
    ChooseNames();
    FindAwaited();
    for (int id = 0; id < body_.size(); ++id) {
      if (IsWritten(id)) Write(id);
    }
    for (const auto& [id, outputs] : ends_) WriteEnd(id, outputs);
    return std::move(message_);
  }

 private:
  // Lowering adds a read, with no message, wherever a reference is used for its value.
  bool IsWritten(int id) const {
    const Operation& op = body_[id];
    return op.is_parameter || (!op.is_dropped && (op.is_constant() || op.message != nullptr));
  }

  void FindOrigins() {
    absl::flat_hash_map<absl::string_view, int> ids;
    for (int id = 0; id < std::ssize(nodes_); ++id) ids[nodes_[id].name] = id;
    for (int id = 0; id < body_.size(); ++id) {
      const auto found = ids.find(body_[id].output_name());
      if (!IsWritten(id) || body_[id].is_constant() || found == ids.end()) continue;
      origins_[id] = found->second;
      replacements_[found->second] = id;
    }
  }

  // A fetch or a target whose op has gone needs a node to bear its name.
  void ChooseNames() {
    std::map<int, std::vector<TensorId>> fetched;
    for (size_t k = 0; k < step_.results.size(); ++k)
      fetched[step_.results[k].node].push_back(body_.results[k]);
    for (const int id : step_.effects) fetched.try_emplace(id);
    for (const auto& [id, outputs] : fetched) {
      bool is_itself = replacements_[id] >= 0;
      for (int k = 0; k < std::ssize(outputs); ++k)
        is_itself &= Past(outputs[k]) == TensorId{replacements_[id], k};
      if (is_itself) continue;
      ends_[id] = outputs;
      taken_.emplace(nodes_[id].name);
    }
    for (const bool are_heirs : {true, false}) {
      for (int id = 0; id < body_.size(); ++id) {
        if (!IsWritten(id) || are_heirs != (origins_[id] >= 0 && replacements_[origins_[id]] == id))
          continue;
        const absl::string_view name = body_[id].output_name();
        names_[id] = FreeName(name.empty() ? "folded" : std::string(name), id);
      }
    }
  }

  // Finds, for each node, the nearest ops before it that are left and that have an effect or follow
  // one.
  void FindAwaited() {
    std::vector<bool> follows_effect(nodes_.size());
    for (const int id : step_.graph->order()) {
      const Node& node = nodes_[id];
      std::vector<int> before = node.control_inputs;
      for (const TensorId input : node.inputs) before.push_back(input.node);
      for (const int other : before) {
        if (!follows_effect[other]) continue;
        follows_effect[id] = true;
        if (replacements_[other] >= 0) awaited_[id].insert(replacements_[other]);
        if (replacements_[other] < 0)
          awaited_[id].insert(awaited_[other].begin(), awaited_[other].end());
      }
      if (replacements_[id] < 0 && awaited_[id].size() > kMaxHandedOn)
        awaited_[id] = {WriteGroup(id)};
      if (replacements_[id] >= 0 && body_[replacements_[id]].runs() && !node.op_def->is_pure)
        follows_effect[id] = true;
    }
  }

  // Writes a NoOp in place of a node that has gone. It is numbered after the ops.
  int WriteGroup(int id) {
    proto::NodeDef& node = *message_.add_node();
    node.set_name(names_.emplace_back(FreeName(absl::StrCat(nodes_[id].name, "/awaited"), id)));
    node.set_op("NoOp");
    Connect({}, awaited_[id], node);
    return static_cast<int>(names_.size()) - 1;
  }

  std::string FreeName(std::string name, int id) {
    while (!taken_.insert(name).second) absl::StrAppend(&name, "_", id);
    return name;
  }

  TensorId Past(TensorId id) const { return IsWritten(id.node) ? id : body_[id.node].inputs[0]; }

  void Connect(std::span<const TensorId> inputs, std::set<int> controls,
               proto::NodeDef& node) const {
    for (const TensorId given : inputs) {
      const TensorId input = Past(given);
      node.add_input(TensorName(names_[input.node], input.output));
      controls.erase(input.node);
    }
    for (const int control : controls) node.add_input("^" + names_[control]);
  }

  void Write(int id) {
    const Operation& op = body_[id];
    proto::NodeDef& node = *message_.add_node();
    if (op.is_parameter) {
      node = *nodes_[origins_[id]].message;
      return node.clear_input();
    }
    node.set_name(names_[id]);
    node.set_op(std::string(op.op));
    auto& attrs = *node.mutable_attr();
    if (op.is_constant()) {
      attrs["value"] = EncodeAttr(op.constant);
      return;
    }
    const Node& origin = nodes_[origins_[id]];
    node.set_device(origin.message->device());
    attrs = op.message->attr();
    attrs.erase("_output_shapes");
    // A pass leaves the attributes that follow from the inputs for the graph to fill in.
    for (const OpDef::Arg& arg :
         op.message != origin.message ? op.op_def->inputs : std::vector<OpDef::Arg>()) {
      for (const std::string& name :
           {arg.types.type_attr, arg.types.number_attr, arg.types.list_attr})
        attrs.erase(name);
    }
    if (attrs.contains("num_args")) attrs["num_args"].set_i(std::ssize(op.inputs) - 2);
    std::set<int> controls = awaited_[origins_[id]];
    controls.insert(op.control_inputs.begin(), op.control_inputs.end());
    Connect(op.inputs, std::move(controls), node);
  }

  void WriteEnd(int id, std::span<const TensorId> outputs) {
    proto::NodeDef& node = *message_.add_node();
    node.set_name(std::string(nodes_[id].name));
    if (outputs.empty()) {
      node.set_op("NoOp");
    } else {
      node.set_op(outputs.size() == 1 ? "Identity" : "IdentityN");
    }
    Connect(outputs, replacements_[id] >= 0 ? std::set{replacements_[id]} : awaited_[id], node);
  }

  const Body& body_;
  const Subgraph& step_;
  const std::vector<Node>& nodes_;
  std::vector<std::string> names_;  // This list and the next have an entry for each op.
  std::vector<int> origins_;
  std::vector<int> replacements_;  // The lists from here on have an entry for each node.
  std::vector<std::set<int>> awaited_;
  std::map<int, std::vector<TensorId>> ends_;
  absl::flat_hash_set<std::string> taken_;
  proto::GraphDef message_;
};

}  // namespace

proto::GraphDef ExportBody(const Body& body, const Subgraph& step) {
  return BodyExporter(body, step).Export();
}

}  // namespace graphtap
