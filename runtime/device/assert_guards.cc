#include "runtime/device/assert_guards.h"

namespace graphtap::gpu {
namespace {

bool DoesNothing(const Node& node) {
  if (node.op == "Const" || node.op == "Placeholder") return true;
  return node.op_def != nullptr && node.op_def->forwards_inputs;
}

TensorId SkipIdentities(const Body& body, TensorId id) {
  while (body[id.node].op == "Identity") id = body[id.node].inputs[0];
  return id;
}

// Unwraps the guard that ends in one Merge.
class SwitchAssertGuard {
 public:
  SwitchAssertGuard(Body& body, int merge) : body_(body), merge_(merge) {}

  void Unwrap(const Registry& registry) {
    if (!FindAssert()) return;
    Operation& check = body_[assert_];
    std::vector<TensorId> inputs;
    for (const TensorId input : check.inputs) {
      const std::optional<TensorId> outside = Outside(input);
      if (!outside) return;
      inputs.push_back(*outside);
    }
    if (SkipIdentities(body_, inputs[0]) != predicate_) return;
    ClearRoots(merge_);
    check.inputs = std::move(inputs);
    body_.ReplaceOp(merge_, *registry.FindOp("NoOp"), {});
    Operation& merge = body_[merge_];
    merge.outputs.clear();
    merge.flow = Flow::kNone;
    merge.control_inputs = {assert_};
  }

 private:
  // Returns which output of a Switch on the predicate `id` is, or -1.
  int BranchOf(TensorId id) const {
    const Operation& op = body_[id.node];
    return op.op == "Switch" && SkipIdentities(body_, op.inputs[1]) == predicate_ ? id.output : -1;
  }

  // The Merge joins two Identity ops, and the one on the false side waits for an Assert.
  bool FindAssert() {
    const Operation& merge = body_[merge_];
    if (!merge.readers.empty() || merge.inputs.size() != 2 || !merge.control_inputs.empty())
      return false;
    const Operation& failing = body_[merge.inputs[0].node];
    const Operation& pivot = body_[SkipIdentities(body_, merge.inputs[0]).node];
    if (failing.op != "Identity" || failing.control_inputs.size() != 1 || pivot.op != "Switch")
      return false;
    assert_ = failing.control_inputs[0];
    predicate_ = SkipIdentities(body_, pivot.inputs[1]);
    return body_[assert_].op == "Assert" && body_[assert_].control_inputs.empty() &&
           BranchOf(SkipIdentities(body_, merge.inputs[0])) == 0 &&
           BranchOf(SkipIdentities(body_, merge.inputs[1])) == 1;
  }

  // Returns what an input of the Assert is before it enters the false branch.
  std::optional<TensorId> Outside(TensorId input) {
    const Operation& op = body_[input.node];
    if (BranchOf(input) == 0 && op.control_inputs.empty()) return op.inputs[0];
    if (op.op != "Const" || op.control_inputs.size() != 1 ||
        BranchOf(SkipIdentities(body_, {op.control_inputs[0]})) != 0) {
      return std::nullopt;
    }
    const absl::StatusOr<Tensor> value = op.Attr<Tensor>("value");
    if (!value.ok() || value->dtype() != op.outputs[0].dtype) return std::nullopt;
    return body_.AddConstant(*value);
  }

  // Lets Sweep drop the guard's own ops, unless something else needs them.
  void ClearRoots(int merge) {
    std::set<int> seen;
    for (std::vector<int> unvisited = {merge}; !unvisited.empty();) {
      const Operation& op = body_[unvisited.back()];
      unvisited.pop_back();
      std::vector<int> sources = op.control_inputs;
      for (const TensorId input : op.inputs) sources.push_back(input.node);
      for (const int source : sources) {
        if (!DoesNothing(body_[source]) || !seen.insert(source).second) continue;
        body_[source].is_root = false;
        unvisited.push_back(source);
      }
    }
  }

  Body& body_;
  const int merge_;
  int assert_ = 0;
  TensorId predicate_;
};

// What came after a guard may now be sure to run, and so be free for the passes.
void RecountDeadness(Body& body) {
  for (int id = 0; id < body.size(); ++id) {
    Operation& op = body[id];
    if (!op.runs()) continue;
    std::erase_if(op.control_inputs, [&](int source) { return !body[source].may_be_dead; });
    op.may_be_dead = op.flow != Flow::kNone || !op.control_inputs.empty() ||
                     std::ranges::any_of(
                         op.inputs, [&](TensorId input) { return body[input.node].may_be_dead; });
  }
}

}  // namespace

bool IsAssertGuard(const Operation& op) {
  const auto is_harmless = [](const Node& node) {
    return node.op_def != nullptr && (node.op_def->is_pure || node.op_def->logs);
  };
  return op.readers.empty() && op.input_dtypes[0] == DType::kBool &&
         std::ranges::all_of(op.callees[0].function->graph->nodes(), DoesNothing) &&
         std::ranges::all_of(op.callees[1].function->graph->nodes(), is_harmless);
}

void UnwrapAssertGuards(Body& body, const Registry& registry) {
  for (int id = 0; id < body.size(); ++id) {
    if (body[id].runs() && body[id].op == "Merge") SwitchAssertGuard(body, id).Unwrap(registry);
  }
  RecountDeadness(body);
  body.Sweep();
}

}  // namespace graphtap::gpu
