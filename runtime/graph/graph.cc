#include "graphtap/runtime/graph.h"

#include <queue>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "runtime/graph/attr_value.h"
#include "runtime/graph/function_library.h"
#include "runtime/graph/graph_file.h"
#include "runtime/graph/names.h"
#include "runtime/graph/node_types.h"
#include "runtime/graph/origin.h"

namespace graphtap {
namespace {

// Returns the nodes that must run first. A loop's back edge is not among them.
std::vector<int> Predecessors(const std::vector<Node>& nodes, const Node& node) {
  std::vector<int> all = node.control_inputs;
  for (const TensorId input : node.inputs) {
    if (!absl::EndsWith(nodes[input.node].op, "NextIteration")) all.push_back(input.node);
  }
  return all;
}

// `waiting` counts each node's predecessors that could not be ordered.
absl::Status DescribeCycle(const std::vector<Node>& nodes, const std::vector<int>& waiting) {
  constexpr size_t kMaxShown = 12;
  const auto back = [&](int id) {
    const std::vector<int> all = Predecessors(nodes, nodes[id]);
    return *std::ranges::find_if(all, [&](int other) { return waiting[other] > 0; });
  };
  std::vector<bool> seen(nodes.size());
  int start = static_cast<int>(std::ranges::max_element(waiting) - waiting.begin());
  for (; !seen[start]; start = back(start)) seen[start] = true;

  std::vector<absl::string_view> names = {nodes[start].name};
  int at = start;
  do {
    at = back(at);
    names.push_back(nodes[at].name);
  } while (at != start && names.size() < kMaxShown);
  return InvalidArgument("the graph has a cycle: '", absl::StrJoin(names, "' needs '"), "'",
                         at == start ? "" : " and so on");
}

// In old graphs, and so in those that state no version, a placeholder's empty shape means any.
void UpgradePlaceholders(proto::GraphDef& graph) {
  if (graph.versions().producer() >= kFirstProducerWithScalarPlaceholders) return;
  for (proto::NodeDef& node : *graph.mutable_node()) {
    if (node.op() != "Placeholder") continue;
    const auto shape = node.mutable_attr()->find("shape");
    if (shape != node.mutable_attr()->end() && shape->second.has_shape() &&
        shape->second.shape().dim().empty()) {
      shape->second.mutable_shape()->set_unknown_rank(true);
    }
  }
}

// A graph names the versions of TensorFlow that would give it another meaning.
absl::Status CheckVersions(const proto::VersionDef& versions) {
  constexpr int kConsumer = 2129;  // The number that TensorFlow 2.19 has for itself.
  if (versions.min_consumer() <= kConsumer &&
      std::ranges::count(versions.bad_consumers(), kConsumer) == 0) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(
      absl::StrCat("the graph's min_consumer or bad_consumers rules out GraphDef version ",
                   kConsumer, ", which is what graphtap runs"));
}

}  // namespace

absl::StatusOr<AttrValue> Node::AttrLike(const std::string& attr_name,
                                         const AttrValue& like) const {
  const auto found = message->attr().find(attr_name);
  if (found == message->attr().end()) {
    return InvalidArgument("the attribute '", attr_name, "' is missing");
  }
  absl::StatusOr<AttrValue> value = DecodeAttr(found->second, like);
  if (value.ok()) return value;
  return Within(absl::StrCat("attribute '", attr_name, "'"), value.status());
}

absl::Status Node::Blame(const absl::Status& status) const {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrCat(status.message(), " (at node '", shown_name(), "', op ", shown_op(), ")")};
}

Graph::Graph(proto::GraphDef message)
    : message_(std::make_unique<proto::GraphDef>(std::move(message))) {}

Graph::~Graph() = default;

absl::StatusOr<std::shared_ptr<const Graph>> Graph::Create(proto::GraphDef message,
                                                           const Registry& registry) {
  RETURN_IF_ERROR(registry.status());
  RETURN_IF_ERROR(CheckVersions(message.versions()));
  UpgradePlaceholders(message);
  std::shared_ptr<Graph> graph(new Graph(std::move(message)));
  graph->own_library_ = std::make_unique<FunctionLibrary>(graph->message_->library(), registry);
  graph->library_ = graph->own_library_.get();
  RETURN_IF_ERROR(graph->Build());
  return graph;
}

absl::StatusOr<std::shared_ptr<const Graph>> Graph::Create(proto::GraphDef message,
                                                           const FunctionLibrary& library) {
  std::shared_ptr<Graph> graph(new Graph(std::move(message)));
  graph->library_ = &library;
  RETURN_IF_ERROR(graph->Build());
  return graph;
}

const Registry& Graph::registry() const { return library_->registry(); }

absl::Status Graph::Build() {
  RETURN_IF_ERROR(AddNodes());
  for (Node& node : nodes_) RETURN_IF_ERROR(node.Blame(Connect(node)));
  RETURN_IF_ERROR(Sort());
  int64_t outputs_left = kMaxOutputsInGraph;
  for (const int id : order_) {
    Node& node = nodes_[id];
    RETURN_IF_ERROR(
        node.Blame(ResolveTypes(nodes_, node, *message_->mutable_node(id), outputs_left)));
  }
  return absl::OkStatus();
}

absl::Status Graph::AddNodes() {
  nodes_.reserve(message_->node_size());
  for (const proto::NodeDef& message : message_->node()) {
    const std::string& name = message.name();
    if (name.empty()) return InvalidArgument("node number ", nodes_.size() + 1, " has no name");
    RETURN_IF_ERROR(CheckNodeName(name, message_->has_loose_names() || own_library_ == nullptr));
    if (message.op().empty()) return InvalidArgument("node '", name, "' has no op");
    if (!by_name_.emplace(name, nodes_.size()).second) {
      return InvalidArgument("two nodes have the name '", name, "'");
    }
    nodes_.push_back({.name = name,
                      .op = message.op(),
                      .op_def = library_->FindOp(message.op()),
                      .message = &message,
                      .origin = {AttrOrEmpty(message, kOriginNameAttr).s(),
                                 AttrOrEmpty(message, kOriginOpAttr).s()}});
  }
  for (int id = 0; id < std::ssize(nodes_); ++id) {
    const auto& attrs = nodes_[id].message->attr();
    if (const auto alias = attrs.find(kAliasAttr); alias != attrs.end())
      by_name_.emplace(alias->second.s(), id);
  }
  return absl::OkStatus();
}

absl::Status Graph::Connect(Node& node) {
  for (const std::string& input : node.message->input()) {
    absl::string_view name = input;
    const bool is_control = absl::ConsumePrefix(&name, "^");
    const absl::StatusOr<int> producer = FindNode(name);
    if (!producer.ok())
      return InvalidArgument("input '", input, "': ", producer.status().message());
    if (is_control && name != nodes_[*producer].name) {
      return InvalidArgument("the control input '", input, "' must name a node, not an output");
    }
    if (is_control) {
      node.control_inputs.push_back(*producer);
    } else if (node.control_inputs.empty()) {
      node.inputs.push_back(*Resolve(name));
    } else {
      return InvalidArgument("input '", input, "' must come before the control inputs");
    }
  }
  return absl::OkStatus();
}

absl::Status Graph::Sort() {
  std::vector<int> waiting(nodes_.size());
  std::vector<std::vector<int>> successors(nodes_.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int id = 0; id < std::ssize(nodes_); ++id) {
    for (const int predecessor : Predecessors(nodes_, nodes_[id])) {
      successors[predecessor].push_back(id);
      ++waiting[id];
    }
    if (waiting[id] == 0) ready.push(id);
  }
  while (!ready.empty()) {
    order_.push_back(ready.top());
    ready.pop();
    for (const int successor : successors[order_.back()]) {
      if (--waiting[successor] == 0) ready.push(successor);
    }
  }
  return order_.size() == nodes_.size() ? absl::OkStatus() : DescribeCycle(nodes_, waiting);
}

// An ONNX name can look like an output's, so a whole name comes first.
std::optional<TensorId> Graph::Resolve(absl::string_view name) const {
  if (const auto found = by_name_.find(name); found != by_name_.end())
    return TensorId{found->second, 0};
  const auto [node, output] = SplitTensorName(name);
  const auto found = by_name_.find(node);
  return found == by_name_.end() ? std::nullopt : std::optional(TensorId{found->second, output});
}

absl::StatusOr<int> Graph::FindNode(absl::string_view name) const {
  if (const std::optional<TensorId> id = Resolve(name)) return id->node;
  if (!message_->has_loose_names()) name = SplitTensorName(name).first;
  std::vector<absl::string_view> names;
  for (const Node& node : nodes_) {
    if (!IsHelper(node)) names.push_back(node.name);
  }
  return absl::NotFoundError(
      absl::StrCat("the graph has no node '", name, "'", DidYouMean(name, names)));
}

absl::StatusOr<TensorId> Graph::FindTensor(absl::string_view name) const {
  ASSIGN_OR_RETURN(const int id, FindNode(name));
  const int output = Resolve(name)->output;
  const Node& node = nodes_[id];
  if (!node.is_typed || output < std::ssize(node.outputs)) return TensorId{id, output};
  return InvalidArgument("there is no tensor '", name, "': that node has ", node.outputs.size(),
                         " output(s)", node.outputs.empty() ? "; make it a target" : "");
}

}  // namespace graphtap
