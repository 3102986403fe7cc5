#include <map>
#include <ranges>
#include <set>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "base/status.h"
#include "runtime/graph/node_types.h"
#include "runtime/program.h"

namespace graphtap {
namespace {

class Compiler {
 public:
  explicit Compiler(const Graph& graph)
      : graph_(graph), nodes_(graph.nodes()), needed_(nodes_.size()), first_slot_(nodes_.size()) {}

  absl::StatusOr<Program> Compile(const StepSpec& spec) {
    for (const std::string& name : spec.feeds) RETURN_IF_ERROR(Within("feed", AddFeed(name)));
    std::vector<TensorId> fetches;
    for (const std::string& name : spec.fetches) {
      ASSIGN_OR_RETURN(fetches.emplace_back(), Within("fetch", graph_.FindTensor(name)));
      NeedTensor(fetches.back());
    }
    for (const std::string& name : spec.targets) {
      ASSIGN_OR_RETURN(const int id, Within("target", graph_.FindNode(name)));
      NeedNode(id);
    }
    NeedAncestors();
    RETURN_IF_ERROR(CheckOpsAreKnown());

    program_.slot_count = static_cast<int>(program_.feeds.size());
    for (const int id : graph_.order()) {
      if (needed_[id]) RETURN_IF_ERROR(nodes_[id].Blame(AddInstruction(id)));
    }
    for (const TensorId fetch : fetches) program_.fetches.push_back(Read(fetch));
    MarkLastUses();
    return std::move(program_);
  }

 private:
  absl::Status AddFeed(const std::string& name) {
    ASSIGN_OR_RETURN(const TensorId id, graph_.FindTensor(name));
    if (!feed_slots_.emplace(id, program_.feeds.size()).second) {
      return InvalidArgument("'", name, "' is fed twice");
    }
    const Node& node = nodes_[id.node];
    FeedRule& rule = program_.feeds.emplace_back(FeedRule{name});
    if (!node.is_typed) return absl::OkStatus();
    rule.dtype = node.outputs[id.output].dtype;
    if (IsPlaceholder(node)) {
      ASSIGN_OR_RETURN(rule.shape, node.Attr<PartialShape>("shape"));
    }
    return absl::OkStatus();
  }

  static bool IsPlaceholder(const Node& node) { return absl::StartsWith(node.op, "Placeholder"); }

  // A feed cuts the edges that leave its tensor.
  void NeedTensor(TensorId id) {
    if (!feed_slots_.contains(id)) NeedNode(id.node);
  }

  // A control edge from a fed placeholder is met by the feed.
  void NeedNode(int id) {
    if (needed_[id] || (IsPlaceholder(nodes_[id]) && feed_slots_.contains({id, 0}))) return;
    needed_[id] = true;
    unvisited_.push_back(id);
  }

  void NeedAncestors() {
    while (!unvisited_.empty()) {
      const Node& node = nodes_[unvisited_.back()];
      unvisited_.pop_back();
      for (const TensorId input : node.inputs) NeedTensor(input);
      for (const int input : node.control_inputs) NeedNode(input);
    }
  }

  absl::Status CheckOpsAreKnown() const {
    std::map<absl::string_view, absl::string_view> first_node_by_op;
    for (const int id : graph_.order()) {
      const Node& node = nodes_[id];
      if (needed_[id] && node.op_def == nullptr) first_node_by_op.emplace(node.op, node.name);
    }
    if (first_node_by_op.empty()) return absl::OkStatus();
    const auto describe = [&](std::string* out, const auto& entry) {
      absl::StrAppend(out, "'", entry.first, "' (at node '", entry.second, "'",
                      graph_.registry().Suggest(entry.first), ")");
    };
    return absl::NotFoundError("the step needs ops that graphtap does not have: " +
                               absl::StrJoin(first_node_by_op, ", ", describe));
  }

  absl::Status AddInstruction(int id) {
    const Node& node = nodes_[id];
    if (!node.is_typed) {
      return InvalidArgument("its type attributes are missing, and its inputs' types are unknown");
    }
    Instruction instruction{.node = &node, .first_output = program_.slot_count};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      ASSIGN_OR_RETURN(instruction.inputs.emplace_back(), Connect(node, i));
    }
    first_slot_[id] = program_.slot_count;
    program_.slot_count += static_cast<int>(node.outputs.size());
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const bool is_ref = node.op_def->forwards_ref && i == 0 ? instruction.inputs[0].reads_variable
                                                              : node.outputs[i].is_ref;
      if (is_ref) ref_slots_.insert(instruction.first_output + static_cast<int>(i));
    }
    program_.instructions.push_back(std::move(instruction));
    return absl::OkStatus();
  }

  absl::StatusOr<InputSlot> Connect(const Node& node, size_t index) {
    InputSlot input = Read(node.inputs[index]);
    if (TakesRef(node, index)) {
      if (!input.reads_variable)
        return InvalidArgument("input ", index, " is a variable: it cannot be fed");
      input.reads_variable = false;
    }
    if (input.slot < std::ssize(program_.feeds)) {
      // The output of an op that we lack has the type that its consumers expect.
      FeedRule& feed = program_.feeds[input.slot];
      if (feed.dtype == DType::kInvalid) feed.dtype = node.input_dtypes[index];
      if (feed.dtype != node.input_dtypes[index]) {
        return InvalidArgument("'", feed.name, "' is read as ", DTypeName(feed.dtype), " and as ",
                               DTypeName(node.input_dtypes[index]));
      }
    }
    return input;
  }

  InputSlot Read(TensorId id) const {
    if (const auto fed = feed_slots_.find(id); fed != feed_slots_.end()) return {fed->second};
    const int slot = first_slot_[id.node] + id.output;
    return {.slot = slot, .reads_variable = ref_slots_.contains(slot)};
  }

  void MarkLastUses() {
    std::vector<bool> is_used_later(program_.slot_count);
    for (const InputSlot& fetch : program_.fetches) is_used_later[fetch.slot] = true;
    for (Instruction& instruction : std::views::reverse(program_.instructions)) {
      for (InputSlot& input : instruction.inputs) {
        // A variable's value is let go at once, so that an update need not copy it.
        input.is_last_use = !is_used_later[input.slot] || ref_slots_.contains(input.slot);
        is_used_later[input.slot] = true;
      }
    }
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  std::vector<bool> needed_;
  std::vector<int> unvisited_;
  std::vector<int> first_slot_;
  std::map<TensorId, int> feed_slots_;
  std::set<int> ref_slots_;
  Program program_;
};

}  // namespace

absl::StatusOr<Program> Compile(const Graph& graph, const StepSpec& spec) {
  return Compiler(graph).Compile(spec);
}

}  // namespace graphtap
