#include "runtime/workbench/transform.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "runtime/graph/attr_value.h"

namespace graphtap {
namespace {

NodeCopy CopyOf(const Graph& graph, const Node& node) {
  NodeCopy copy{{std::string(node.name), std::string(node.op)}, node.message->device()};
  for (const auto [id, output] : node.inputs)
    copy.inputs.push_back(TensorName(graph.nodes()[id].name, output));
  for (const int id : node.control_inputs) copy.control_inputs.emplace_back(graph.nodes()[id].name);
  return copy;
}

class Copier {
 public:
  explicit Copier(const Graph& graph) : graph_(graph) {}

  absl::StatusOr<NameMap> Copy(const NodeHandler& handler, proto::GraphDef& message) {
    copies_.reserve(graph_.nodes().size());
    for (const Node& node : graph_.nodes()) {
      NodeCopy& copy = copies_.emplace_back(CopyOf(graph_, node));
      RETURN_IF_ERROR(node.Blame(handler(node, copy)));
      if (copy.is_dropped) dropped_[node.name] = &copy;
      if (!copy.is_dropped) names_[std::string(node.name)] = copy.name;
    }
    for (size_t id = 0; id < copies_.size(); ++id) {
      const Node& node = graph_.nodes()[id];
      const NodeCopy& copy = copies_[id];
      for (const NodeSpec& helper : copy.helpers)
        RETURN_IF_ERROR(node.Blame(Write(helper, copy.device, *message.add_node())));
      if (copy.is_dropped) continue;
      proto::NodeDef& written = *message.add_node();
      if (copy.keeps_attrs) *written.mutable_attr() = node.message->attr();
      RETURN_IF_ERROR(node.Blame(Write(copy, copy.device, written)));
      MapColocations(written);
    }
    return std::move(names_);
  }

 private:
  std::string Rename(const std::string& name) const {
    const std::string mapped = MapName(names_, name);
    return mapped.empty() ? name : mapped;
  }

  absl::Status Write(const NodeSpec& spec, const std::string& device,
                     proto::NodeDef& message) const {
    message.set_name(spec.name);
    message.set_op(spec.op);
    message.set_device(device);
    for (const auto& [name, value] : spec.attrs)
      (*message.mutable_attr())[name] = EncodeAttr(value);
    for (const std::string& input : spec.inputs) {
      if (MapName(names_, input).empty() &&
          (dropped_.contains(input) || dropped_.contains(SplitTensorName(input).first)))
        return InvalidArgument("its input '", input, "' was dropped");
      message.add_input(Rename(input));
    }
    std::vector<std::string> controls = spec.control_inputs;
    absl::flat_hash_set<std::string> seen;
    for (size_t i = 0; i < controls.size(); ++i) {
      if (!seen.insert(controls[i]).second) continue;
      const auto gone = dropped_.find(controls[i]);
      if (gone == dropped_.end()) {
        message.add_input("^" + Rename(controls[i]));
      } else {
        std::ranges::copy(gone->second->control_inputs, std::back_inserter(controls));
      }
    }
    return absl::OkStatus();
  }

  void MapColocations(proto::NodeDef& message) const {
    if (!message.attr().contains("_class")) return;
    for (std::string& place : *(*message.mutable_attr())["_class"].mutable_list()->mutable_s())
      place = "loc:@" + Rename(std::string(absl::StripPrefix(place, "loc:@")));
  }

  const Graph& graph_;
  std::vector<NodeCopy> copies_;
  absl::flat_hash_map<absl::string_view, const NodeCopy*> dropped_;
  NameMap names_;
};

// TensorFlow refuses a node that must be placed with one that is not there.
void DropLostColocations(proto::GraphDef& message) {
  absl::flat_hash_set<std::string> places;
  for (const proto::NodeDef& node : message.node()) places.insert("loc:@" + node.name());
  for (proto::NodeDef& node : *message.mutable_node()) {
    if (!node.attr().contains("_class")) continue;
    auto& list = *(*node.mutable_attr())["_class"].mutable_list()->mutable_s();
    list.erase(std::remove_if(list.begin(), list.end(),
                              [&](const std::string& place) { return !places.contains(place); }),
               list.end());
    if (list.empty()) node.mutable_attr()->erase("_class");
  }
}

// An alias stays with the name that it stands for, whatever has become of that node.
void KeepAliases(const Graph& source, proto::GraphDef& message) {
  absl::flat_hash_map<absl::string_view, const proto::AttrValue*> aliases;
  for (const Node& node : source.nodes()) {
    const auto& attrs = node.message->attr();
    if (attrs.contains(kAliasAttr)) aliases[node.name] = &attrs.at(kAliasAttr);
  }
  for (proto::NodeDef& node : *message.mutable_node()) {
    node.mutable_attr()->erase(kAliasAttr);
    if (const auto alias = aliases.find(node.name()); alias != aliases.end())
      (*node.mutable_attr())[kAliasAttr] = *alias->second;
  }
}

proto::FunctionDefLibrary KeepCalled(const proto::GraphDef& message,
                                     const proto::FunctionDefLibrary& more) {
  absl::flat_hash_map<std::string, const proto::FunctionDef*> unused;
  for (const proto::FunctionDefLibrary* const library : {&message.library(), &more}) {
    for (const proto::FunctionDef& function : library->function())
      unused.emplace(function.signature().name(), &function);
  }
  proto::FunctionDefLibrary kept;
  const auto keep = [&](const std::string& name) {
    if (const auto found = unused.extract(name)) *kept.add_function() = *found.mapped();
  };
  const auto visit = [&](const proto::NodeDef& node) {
    keep(node.op());
    std::set<std::string> names;  // A map of attributes has no fixed order.
    for (const auto& [attr, value] : node.attr()) {
      if (value.has_func()) names.insert(value.func().name());
      for (const proto::NameAttrList& call : value.list().func()) names.insert(call.name());
    }
    std::ranges::for_each(names, keep);
  };
  std::ranges::for_each(message.node(), visit);
  for (int i = 0; i < kept.function_size(); ++i)
    std::ranges::for_each(kept.function(i).node_def(), visit);
  return kept;
}

}  // namespace

absl::StatusOr<NameMap> CopyNodes(const Graph& graph, const NodeHandler& handler,
                                  proto::GraphDef& message) {
  return Copier(graph).Copy(handler, message);
}

absl::StatusOr<std::shared_ptr<const Graph>> FinishGraph(proto::GraphDef message,
                                                         const Graph& source) {
  DropLostColocations(message);
  KeepAliases(source, message);
  *message.mutable_library() = KeepCalled(message, source.message().library());
  *message.mutable_versions() = source.message().versions();
  message.set_has_loose_names(source.message().has_loose_names());
  message.clear_debug_info();
  return Graph::Create(std::move(message), source.registry());
}

absl::StatusOr<Transformed> Transform(const Graph& graph, const NodeHandler& handler) {
  proto::GraphDef message;
  Transformed made;
  ASSIGN_OR_RETURN(made.names, CopyNodes(graph, handler, message));
  ASSIGN_OR_RETURN(made.graph, FinishGraph(std::move(message), graph));
  return made;
}

Transformed Continue(const Transformed& earlier, std::shared_ptr<const Graph> graph) {
  absl::flat_hash_set<absl::string_view> left;
  for (const Node& node : graph->nodes()) left.insert(node.name);
  Transformed made{std::move(graph), earlier.names};
  std::erase_if(made.names, [&](const auto& entry) { return !left.contains(entry.second); });
  return made;
}

std::string MapName(const NameMap& names, const std::string& name) {
  if (const auto found = names.find(name); found != names.end()) return found->second;
  const std::string node(SplitTensorName(name).first);
  if (const auto found = names.find(node); found != names.end())
    return found->second + name.substr(node.size());
  return "";
}

StepSpec MapStep(StepSpec step, const Transformed& made) {
  for (std::string& feed : step.feeds) {
    const std::string moved =
        absl::StrCat(SplitTensorName(feed).first, ":", SplitTensorName(feed).second);
    // A name that stands for itself is that of an ONNX tensor which only looks like an output.
    if (made.names.contains(moved) && made.names.at(moved) != moved) feed = made.names.at(moved);
  }
  step.graph = nullptr;
  return step;
}

absl::StatusOr<std::unique_ptr<Plan>> PrepareFilled(Session& session, const StepSpec& step) {
  Listener deaf;
  Listener* const listener = &deaf;
  if (const auto fill = session.Prepare({.targets = step.targets}); fill.ok())
    RETURN_IF_ERROR((*fill)->Run({}, {&listener, 1}).status());
  return session.Prepare(step);
}

bool IsVariable(const Node& node) {
  return node.is_typed &&
         (node.op == "VarHandleOp" || node.op == "Variable" || node.op == "VariableV2");
}

bool HoldsState(const Node& node) {
  return node.is_typed && node.inputs.empty() && node.op_def->attrs.contains("shared_name");
}

}  // namespace graphtap
