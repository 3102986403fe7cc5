// Turns a tap's pattern into subscriptions.

#include "graphtap/runtime/taps.h"

#include <fnmatch.h>

#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "base/status.h"
#include "base/text.h"
#include "runtime/graph/names.h"
#include "runtime/graph/origin.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/lower.h"
#include "runtime/plan/subgraph.h"
#include "runtime/taps/modules.h"
#include "runtime/taps/subscribe.h"
#include "runtime/taps/tap_op.h"

namespace graphtap {
namespace {

constexpr size_t kMaxTensorsOfATap = 100'000;

bool IsGlob(absl::string_view pattern) {
  return pattern.find_first_of("*?[") != absl::string_view::npos;
}

// Returns for each node whether no fed value or argument can reach it. A variable counts as
// constant.
std::vector<bool> FindConstants(const Graph& graph, const std::set<TensorId>& given) {
  std::vector<bool> is_constant(graph.nodes().size());
  for (const int id : graph.order()) {
    const Node& node = graph.nodes()[id];
    const auto is_constant_input = [&](TensorId input) {
      return is_constant[input.node] ||
             graph.nodes()[input.node].outputs[input.output].dtype == DType::kResource;
    };
    const auto fed = given.lower_bound({id, 0});
    is_constant[id] = (fed == given.end() || fed->node != id) &&
                      std::ranges::all_of(node.inputs, is_constant_input);
  }
  return is_constant;
}

// The tensors of a step, with those inside its functions.
class StepTensors {
 public:
  struct Entry {
    absl::string_view local_name() const { return absl::string_view(name).substr(prefix_size); }

    // Returns the ONNX name that its node could not have. Returns an empty value if there is none.
    absl::string_view alias() const { return AttrOrEmpty(*node->message, kAliasAttr).s(); }

    std::string name;
    size_t prefix_size;
    const Node* node;
    int output;
    bool is_computed;
    bool suits_globs;
    bool is_helper;
    bool is_constant;
  };

  static absl::StatusOr<StepTensors> Of(const std::shared_ptr<const Graph>& graph,
                                        const StepSpec& spec) {
    ASSIGN_OR_RETURN(const Subgraph step, ResolveStep(graph, spec));
    StepTensors list;
    RETURN_IF_ERROR(list.Add(step, ""));
    return list;
  }

  // An ONNX name can look like a glob or end in ":0", so the pattern is first taken as it is. One
  // that is some tensor's whole name finds no other.
  std::vector<const Entry*> Find(const std::string& pattern, bool sees_helpers = false) const {
    if (const auto whole = by_name_.find(pattern); whole != by_name_.end())
      return {&entries_[whole->second]};
    std::vector<const Entry*> found;
    for (const Entry& entry : entries_) {
      if (entry.local_name() == pattern || (!pattern.empty() && entry.alias() == pattern))
        found.push_back(&entry);
    }
    if (!found.empty()) return found;
    const std::string wanted(absl::StripSuffix(pattern, ":0"));
    const bool is_glob = IsGlob(pattern);
    const auto matches = [&](absl::string_view name) {
      return is_glob ? fnmatch(wanted.c_str(), name.data(), 0) == 0 : name == wanted;
    };
    for (const Entry& entry : entries_) {
      if (entry.name == wanted) return {&entry};
      if (is_glob && (!entry.suits_globs || (entry.output > 0 && wanted != pattern))) continue;
      if (is_glob && !sees_helpers && entry.is_helper) continue;
      if (matches(entry.name) || matches(entry.local_name())) found.push_back(&entry);
    }
    if (!found.empty() && !is_glob) return found;
    std::set<size_t> outputs;
    for (const auto& [module, own] : module_outputs_) {
      if (matches(module)) outputs.insert(own.begin(), own.end());
    }
    // Weights are named after their modules, and a pattern for those is not meant for them.
    const auto is_weight = [](const Entry* entry) {
      return entry->node->origin.op == "initializer";
    };
    if (!outputs.empty() && std::ranges::all_of(found, is_weight)) found.clear();
    found.reserve(found.size() + outputs.size());
    for (const size_t index : outputs) found.push_back(&entries_[index]);
    return found;
  }

  // Returns the tag for one of the tensors that a pattern found. That is its whole name, unless the
  // pattern found it as a module's only output.
  std::string TagFor(const std::string& pattern, const std::string& tensor) const {
    const size_t index = by_name_.at(tensor);
    const auto matches = [&](const char* name) { return fnmatch(pattern.c_str(), name, 0) == 0; };
    if (matches(tensor.c_str()) || matches(entries_[index].local_name().data())) return tensor;
    for (const auto& [module, own] : module_outputs_) {
      if (own.size() == 1 && own[0] == index && matches(module.c_str())) return module;
    }
    return tensor;
  }

  // Returns the tap's place: the node that makes its tensor, which it names whole.
  PlacedTap Place(const Tap& tap) const {
    const Entry& entry = entries_[by_name_.at(tap.tensor)];
    const Node& node = *entry.node;
    return {.tap = tap,
            .node = node.origin.name.empty()
                        ? absl::StrCat(tap.tensor.substr(0, entry.prefix_size), node.name)
                        : std::string(node.origin.name),
            .op = std::string(node.shown_op())};
  }

  std::string Suggest(absl::string_view pattern) const {
    absl::flat_hash_set<absl::string_view> seen;
    std::vector<absl::string_view> names;
    for (const Entry& entry : entries_) {
      if (!entry.is_computed || !entry.suits_globs || entry.is_helper) continue;
      for (const absl::string_view name : {entry.local_name(), absl::string_view(entry.name)}) {
        if (seen.insert(name).second) names.push_back(name);
      }
    }
    for (const auto& [module, outputs] : module_outputs_) names.emplace_back(module);
    std::string near = DidYouMean(absl::StripSuffix(pattern, ":0"), names);
    if (!near.empty() || pattern.empty()) return near;
    if (IsGlob(pattern)) return SuggestByOp(pattern);
    // A Keras layer's name is only a part of its tensors' names.
    const std::string wider = absl::StrCat("*", pattern, "*");
    const std::vector<const Entry*> found = Find(wider);
    if (found.empty()) return SuggestByOp(pattern);
    return absl::StrCat("; '", wider, "' finds ", found.size(), ", the last being '",
                        found.back()->local_name(), "'");
  }

 private:
  // PyTorch's exporter only numbers most tensors, so people look for them by their op.
  std::string SuggestByOp(absl::string_view pattern) const {
    constexpr size_t kMostShown = 4;
    const std::string wanted = absl::StrReplaceAll(pattern, {{"*", ""}, {"/", ""}});
    std::vector<absl::string_view> names;
    for (const Entry& entry : entries_) {
      if (entry.is_computed && entry.suits_globs && !entry.is_helper &&
          absl::EqualsIgnoreCase(entry.node->shown_op(), wanted)) {
        names.push_back(entry.local_name());
      }
    }
    if (names.empty()) return "";
    const size_t shown = std::min(names.size(), kMostShown);
    return absl::StrCat(
        "; ops of that kind make '", absl::StrJoin(std::span(names).first(shown), "', '"), "'",
        shown < names.size() ? absl::StrCat(" and ", names.size() - shown, " more") : "");
  }

  absl::Status Add(const Subgraph& source, const std::string& prefix, bool is_imported = false) {
    const Graph& graph = *source.graph;
    nodes_left_ -= std::ssize(graph.nodes()) + 1;
    if (nodes_left_ < 0)
      return InvalidArgument("with its functions, the step has over ", kMaxOpsInPlan, " nodes");
    const std::vector<bool> needed = FindNeeded(source);
    const std::set<TensorId> given(source.parameters.begin(), source.parameters.end());
    std::set<TensorId> read(source.results.begin(), source.results.end());
    for (const int id : graph.order()) {
      if (needed[id]) read.insert(graph.nodes()[id].inputs.begin(), graph.nodes()[id].inputs.end());
    }
    const std::vector<bool> is_constant = FindConstants(graph, given);
    for (const int id : graph.order()) {
      const Node& node = graph.nodes()[id];
      if (needed[id]) RETURN_IF_ERROR(AddCallees(node, graph, prefix));
      // The arguments of a function that the importer made have no origin.
      const bool is_helper = IsHelper(node) || (is_imported && node.origin.name.empty());
      for (int k = 0; k < std::ssize(node.outputs); ++k) {
        const bool is_computed = needed[id] || given.contains({id, k});
        // To read a reference could fail a step that is about to initialise it.
        const bool suits_globs =
            is_computed && (k == 0 || read.contains({id, k})) && !node.outputs[k].is_ref;
        entries_.push_back({prefix + TensorName(node.name, k), prefix.size(), &node, k, is_computed,
                            suits_globs, is_helper, is_constant[id]});
        by_name_.emplace(entries_.back().name, entries_.size() - 1);
      }
    }
    for (const auto& [module, ids] : FindModuleOutputs(source, needed)) {
      for (const int id : ids) {
        const auto found = by_name_.find(absl::StrCat(prefix, graph.nodes()[id].name));
        if (found != by_name_.end()) module_outputs_[module].push_back(found->second);
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddCallees(const Node& node, const Graph& graph, const std::string& prefix) {
    for (const Callee& callee : CalleesOf(node, graph)) {
      if (callers_.size() == kMaxFunctionNesting || !callers_.insert(callee.function).second)
        continue;
      RETURN_IF_ERROR(Add(*callee.function, prefix + callee.prefix, !node.origin.name.empty()));
      callers_.erase(callee.function);
    }
    return absl::OkStatus();
  }

  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string, size_t> by_name_;
  std::map<std::string, std::vector<size_t>> module_outputs_;  // These index the entries.
  absl::flat_hash_set<const Function*> callers_;
  int64_t nodes_left_ = kMaxOpsInPlan;
};

absl::StatusOr<TapMatches> Match(const StepTensors& list, const std::string& pattern,
                                 bool sees_helpers = false, bool skips_constants = false) {
  TapMatches matches;
  absl::flat_hash_set<absl::string_view> seen;
  size_t skipped = 0;
  for (const StepTensors::Entry* const entry : list.Find(pattern, sees_helpers)) {
    if (skips_constants && entry->is_constant) continue;
    const std::string reason = entry->is_computed ? WhyUnsubscribable(*entry->node, entry->output)
                                                  : "the step does not compute it";
    if (reason.empty()) {
      if (seen.insert(entry->name).second) matches.tensors.push_back(entry->name);
    } else if (skipped++ == 0) {
      matches.notices.push_back(absl::StrCat("skipping '", entry->name, "': ", reason));
    }
  }
  if (skipped > 1) absl::StrAppend(matches.notices.data(), "; and ", skipped - 1, " more");
  if (matches.tensors.size() > kMaxTensorsOfATap)
    return InvalidArgument("'", pattern, "' finds over ", kMaxTensorsOfATap, " tensors");
  if (!matches.tensors.empty()) return matches;
  if (skipped > 0) return absl::FailedPreconditionError("nothing to tap: " + matches.notices[0]);
  return absl::NotFoundError(
      absl::StrCat("the step has no tensor '", pattern, "'", list.Suggest(pattern)));
}

// Makes `placed` do the work of `other` too, which records the same thing under the same tag.
void Absorb(const Tap& other, PlacedTap& placed) {
  Tap& tap = placed.tap;
  tap.every = std::gcd(tap.every, other.every);
  tap.max_bytes = std::max(tap.max_bytes, other.max_bytes);
  if (!other.range) return;
  std::optional<Tap::Range>& range = other.fails ? placed.failing_range : tap.range;
  const auto [low, high] = range.value_or(Tap::Range());
  range = {std::max(low, other.range->low), std::min(high, other.range->high)};
}

// Returns a tap for each tensor that matches.
std::vector<PlacedTap> Expand(const StepTensors& list, std::span<const Tap> taps) {
  std::vector<PlacedTap> expanded;
  std::map<std::tuple<std::string, std::string, Tap::As>, size_t> places;
  for (const Tap& given : taps) {
    const std::vector<std::string> tensors =
        Match(list, given.tensor, given.sees_helpers,
              given.skips_constants || (given.as == Tap::As::kProfile && IsGlob(given.tensor)))
            .value_or(TapMatches())
            .tensors;
    const bool keeps_name = tensors.size() == 1 && !IsGlob(given.tensor);
    for (const std::string& tensor : tensors) {
      Tap tap = given;
      tap.tensor = tensor;
      tap.range.reset();
      if (!keeps_name) tap.tag = list.TagFor(given.tensor, tensor);
      if (tap.tag.empty()) tap.tag = given.tensor;
      const auto [place, is_new] = places.try_emplace({tensor, tap.tag, tap.as}, expanded.size());
      if (is_new) expanded.push_back(list.Place(tap));
      Absorb(given, expanded[place->second]);
    }
  }
  return expanded;
}

}  // namespace

absl::StatusOr<TapMatches> MatchTap(const std::shared_ptr<const Graph>& graph, const StepSpec& step,
                                    const std::string& pattern) {
  ASSIGN_OR_RETURN(const StepTensors list, StepTensors::Of(graph, step));
  return Match(list, pattern);
}

absl::StatusOr<StepSpec> AddTaps(const std::shared_ptr<const Graph>& graph, StepSpec step,
                                 std::span<const Tap> taps) {
  if (taps.empty()) return step;
  ASSIGN_OR_RETURN(const StepTensors list, StepTensors::Of(graph, step));
  std::vector<Subscription> subscriptions;
  for (const PlacedTap& placed : Expand(list, taps)) {
    const auto add = [placed](GraphBuilder& builder, const std::string& input,
                              const std::string& scope) {
      return std::vector{builder.Add(TapNode(placed, scope + "Tap", input))};
    };
    subscriptions.push_back({placed.tap.tensor, add});
  }
  if (subscriptions.empty()) return step;
  ASSIGN_OR_RETURN(Subscribed subscribed,
                   Subscribe(step.graph != nullptr ? *step.graph : *graph, subscriptions));
  step.graph = std::move(subscribed.graph);
  std::ranges::move(subscribed.identities, std::back_inserter(step.targets));
  return step;
}

}  // namespace graphtap
