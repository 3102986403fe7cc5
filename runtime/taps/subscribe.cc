#include "runtime/taps/subscribe.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>

#include "base/status.h"
#include "runtime/graph/function_def.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/lower.h"

namespace graphtap {
namespace {

// Holds what the rewriters of all functions add to the graph.
struct Additions {
  proto::FunctionDefLibrary functions;
  std::vector<std::string> notices;
};

// Rewrites the main graph, or the function of one call.
class Rewriter {
 public:
  Rewriter(const Graph& graph, std::string prefix, size_t depth, Additions& additions)
      : graph_(graph), prefix_(std::move(prefix)), depth_(depth), additions_(additions) {
    for (int id = 0; id < std::ssize(graph.nodes()); ++id) ids_[graph.nodes()[id].name] = id;
  }

  absl::Status Add(const Subscription& subscription) {
    const absl::string_view name = absl::string_view(subscription.tensor).substr(prefix_.size());
    if (!ids_.contains(name) && !ids_.contains(SplitTensorName(name).first)) {
      if (Rewriter* const inner = FindInner(name)) return inner->Add(subscription);
    }
    ASSIGN_OR_RETURN(const TensorId id, graph_.FindTensor(name));
    const std::string reason = WhyUnsubscribable(graph_.nodes()[id.node], id.output);
    if (!reason.empty()) {
      additions_.notices.push_back(absl::StrCat("skipping '", subscription.tensor, "': ", reason));
      return absl::OkStatus();
    }
    StandIn& stand_in = StandInFor(id);
    GraphBuilder builder;
    const std::string scope = absl::StrCat(stand_in.scope, "effect", stand_in.effect_count++, "/");
    const std::string input = TensorName(graph_.nodes()[id.node].name, id.output);
    for (const std::string& effect : subscription.add_effects(builder, input, scope))
      stand_in.identity.add_input("^" + effect);
    if (stand_in.effects.MergeFromString(builder.Serialize())) return absl::OkStatus();
    return InvalidArgument("the nodes that were added for '", input, "' do not make a graph");
  }

  // New nodes come right after their tensor's, so that they run while it is in the cache.
  void WriteNodes(google::protobuf::RepeatedPtrField<proto::NodeDef>& nodes) const {
    absl::flat_hash_set<absl::string_view> extended;
    for (const auto& [id, stand_in] : stand_ins_) extended.insert(stand_in.identity.name());
    for (int id = 0; id < std::ssize(graph_.nodes()); ++id) {
      const Node& node = graph_.nodes()[id];
      if (!extended.contains(node.name)) {
        Reroute(node, *nodes.Add());
        WriteCalls(id, *nodes.rbegin());
      }
      for (auto at = stand_ins_.lower_bound({id}); at != stand_ins_.lower_bound({id + 1}); ++at) {
        nodes.MergeFrom(at->second.effects.node());
        *nodes.Add() = at->second.identity;
      }
    }
  }

  std::vector<std::string> identities() const {
    std::vector<std::string> names;
    names.reserve(stand_ins_.size());
    for (const auto& [id, stand_in] : stand_ins_) names.push_back(stand_in.identity.name());
    return names;
  }

 private:
  struct StandIn {
    std::string scope;
    proto::NodeDef identity;
    proto::GraphDef effects;
    int effect_count = 0;
    bool is_new = true;
  };
  struct Inner {
    const Function* function;
    std::unique_ptr<Rewriter> rewriter;
  };

  // Returns the function of the call with the longest name that `name` starts with.
  Rewriter* FindInner(absl::string_view name) {
    if (depth_ == kMaxFunctionNesting) return nullptr;
    for (size_t end = name.size(); end > 0; --end) {
      const auto call = name[end - 1] == '/' ? ids_.find(name.substr(0, end - 1)) : ids_.end();
      if (call == ids_.end()) continue;
      const std::vector<Callee> callees = CalleesOf(graph_.nodes()[call->second], graph_);
      for (size_t k = 0; k < callees.size(); ++k) {
        const auto& [function, prefix] = callees[k];
        if (!absl::StartsWith(name, prefix)) continue;
        Inner& inner = inners_[{call->second, k}];
        if (inner.rewriter == nullptr) {
          inner = {function, std::make_unique<Rewriter>(*function->graph, prefix_ + prefix,
                                                        depth_ + 1, additions_)};
        }
        return inner.rewriter.get();
      }
    }
    return nullptr;
  }

  // Returns the stand-in that an earlier subscription to the tensor left under `scope`, if any.
  const Node* FindEarlier(const std::string& scope, TensorId id) const {
    const auto found = ids_.find(scope + "Identity");
    if (found == ids_.end()) return nullptr;
    const Node& node = graph_.nodes()[found->second];
    return node.inputs == std::vector{id} && !node.control_inputs.empty() ? &node : nullptr;
  }

  bool HasNodeUnder(const std::string& scope) const {
    const auto next = ids_.lower_bound(scope);
    return next != ids_.end() && absl::StartsWith(next->first, scope);
  }

  StandIn& StandInFor(TensorId id) {
    const auto [at, is_first] = stand_ins_.try_emplace(id);
    StandIn& stand_in = at->second;
    if (!is_first) return stand_in;
    const Node& node = graph_.nodes()[id.node];
    std::string stem =
        absl::StrCat(node.name, "/subscription", id.output > 0 ? absl::StrCat("_", id.output) : "");
    // The model's own nodes may have any name.
    while (FindEarlier(stem + "/", id) == nullptr && HasNodeUnder(stem + "/")) stem += "_";
    stand_in.scope = stem + "/";
    if (const Node* const earlier = FindEarlier(stand_in.scope, id)) {
      stand_in.identity = *earlier->message;
      stand_in.effect_count = static_cast<int>(earlier->control_inputs.size());
      stand_in.is_new = false;
    } else {
      stand_in.identity.set_name(stand_in.scope + "Identity");
      stand_in.identity.set_op(node.outputs[id.output].is_ref ? "RefIdentity" : "Identity");
      stand_in.identity.add_input(TensorName(node.name, id.output));
    }
    return stand_in;
  }

  std::string Source(TensorId id) const {
    const auto found = stand_ins_.find(id);
    return found != stand_ins_.end() && found->second.is_new
               ? found->second.identity.name()
               : TensorName(graph_.nodes()[id.node].name, id.output);
  }

  void Reroute(const Node& node, proto::NodeDef& message) const {
    message = *node.message;
    message.clear_input();
    for (const TensorId input : node.inputs) message.add_input(Source(input));
    for (const int id : node.control_inputs) {
      const int before = message.input_size();
      // One output of a Switch is always dead, and would take the consumer with it.
      const bool is_switch = absl::EndsWith(graph_.nodes()[id].op, "Switch");
      for (auto at = stand_ins_.lower_bound({id}); at != stand_ins_.lower_bound({id + 1}); ++at) {
        if (at->second.is_new && !is_switch) message.add_input("^" + at->second.identity.name());
      }
      if (message.input_size() == before)
        message.add_input(absl::StrCat("^", graph_.nodes()[id].name));
    }
  }

  void WriteCalls(int id, proto::NodeDef& message) const {
    for (auto at = inners_.lower_bound({id, 0}); at != inners_.lower_bound({id + 1, 0}); ++at) {
      const auto& [function, rewriter] = at->second;
      RenameCallee(message, at->first.second, rewriter->WriteFunction(*function),
                   graph_.registry());
    }
  }

  // Writes a rewritten copy of the function, and returns the copy's name.
  std::string WriteFunction(const Function& function) const {
    FunctionParts parts = TakeApart(function);
    parts.body.Clear();
    WriteNodes(*parts.body.mutable_node());
    for (size_t i = 0; i < parts.results.size(); ++i)
      parts.results[i].first = Source(function.results[i]);
    std::ranges::move(identities(), std::back_inserter(parts.effects));
    std::string name = parts.name = NameCopy(function, additions_.functions);
    *additions_.functions.add_function() = MakeFunctionDef(
        std::move(parts), [&](absl::string_view op) { return graph_.library().FindOp(op); });
    return name;
  }

  const Graph& graph_;
  const std::string prefix_;
  const size_t depth_;
  Additions& additions_;
  std::map<absl::string_view, int> ids_;
  std::map<TensorId, StandIn> stand_ins_;
  std::map<std::pair<int, size_t>, Inner> inners_;  // By call, and by which of its functions.
};

}  // namespace

std::string WhyUnsubscribable(const Node& node, int output) {
  if (!node.is_typed) return "its type is not known";
  if (absl::EndsWith(node.op, "NextIteration")) return "it is a loop's back edge";
  const DType dtype = node.outputs[output].dtype;
  return StorageType(dtype) == DType::kResource ? absl::StrCat("it is a ", DTypeName(dtype)) : "";
}

absl::StatusOr<Subscribed> Subscribe(const Graph& graph,
                                     std::span<const Subscription> subscriptions) {
  Additions additions;
  Rewriter rewriter(graph, "", 0, additions);
  for (const Subscription& subscription : subscriptions)
    RETURN_IF_ERROR(Within("tensor '" + subscription.tensor + "'", rewriter.Add(subscription)));
  proto::GraphDef message;
  *message.mutable_versions() = graph.message().versions();
  message.set_has_loose_names(graph.message().has_loose_names());
  rewriter.WriteNodes(*message.mutable_node());
  *message.mutable_library() = graph.message().library();
  message.mutable_library()->MergeFrom(additions.functions);
  ASSIGN_OR_RETURN(auto rewritten, Graph::Create(std::move(message), graph.registry()));
  return Subscribed{std::move(rewritten), rewriter.identities(), std::move(additions.notices)};
}

}  // namespace graphtap
