#include "runtime/workbench/probe.h"

#include <absl/strings/match.h>

#include "base/status.h"
#include "graphtap/runtime/resources.h"
#include "graphtap/runtime/taps.h"
#include "runtime/plan/subgraph.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/tensor_proto.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

constexpr absl::Duration kLongestProbe = absl::Minutes(1);
constexpr int64_t kMaxIterations =
    20'000;  // On zeros, a loop that waits for its values may never end.

class ShapeWatcher final : public Listener {
 public:
  explicit ShapeWatcher(Probe* probe) : probe_(*probe) {}

  void OnTap(const TapEvent& tap) override {
    const Shape& shape = tap.value.shape();
    if (!is_first) seen_again.emplace(tap.tag);
    ObservedShape& seen =
        probe_.tensors.try_emplace(tap.tag, ObservedShape{shape, {shape}}).first->second;
    seen.count += is_first ? 1 : 0;
    if (seen.count > kMaxIterations) is_endless = true;
    std::optional<Shape>& dims = seen.shape.dims;
    if (dims && dims->size() != shape.size()) dims.reset();
    for (size_t i = 0; dims && i < shape.size(); ++i)
      (*dims)[i] = (*dims)[i] == shape[i] ? shape[i] : -1;
  }

  bool is_first = true;
  std::atomic<bool> is_endless = false;
  std::set<std::string> seen_again;

 private:
  Probe& probe_;
};

bool CanProbe(const Node& node) { return node.is_typed && !node.op_def->needs_real_inputs; }

// Returns a step that feeds the placeholders of known rank, and runs all that needs no other feed.
StepSpec ChooseProbe(const Subgraph& step, std::vector<TensorId>& feeds) {
  const std::vector<Node>& nodes = step.graph->nodes();
  const std::vector<bool> needed = FindNeeded({step.graph, {}, step.results, step.effects});
  // A loop's back edge is assumed to be able to run.
  std::vector<bool> can_run(nodes.size(), true);
  StepSpec spec;
  for (const int id : step.graph->order()) {
    const Node& node = nodes[id];
    can_run[id] =
        CanProbe(node) && (node.op != "Placeholder" || DeclaredShape(node, 0).dims) &&
        std::ranges::all_of(node.inputs, [&](TensorId input) { return can_run[input.node]; }) &&
        std::ranges::all_of(node.control_inputs, [&](int input) { return can_run[input]; });
    if (!needed[id] || !can_run[id]) continue;
    if (node.op == "Placeholder") {
      feeds.push_back({id});
      spec.feeds.emplace_back(node.name);
    } else {
      spec.targets.emplace_back(node.name);
    }
  }
  return spec;
}

// A variable with no value gets zeros.
void FillVariables(const LoadedModel& model, const StepSpec& spec, Session& session) {
  const std::map<std::string, Tensor> known = model.session->SnapshotVariables();
  for (const std::string& name : spec.targets) {
    const Node& node = model.graph->nodes()[*model.graph->FindNode(name)];
    if (!IsVariable(node)) continue;
    const auto found = known.find(SharedName(node));
    const absl::StatusOr<Tensor> value =
        found != known.end()
            ? found->second
            : Zeros(node.Get<DType>("dtype"), DeclaredShape(node, 0).dims.value_or(Shape{-1}));
    if (value.ok())
      session.RestoreVariables({{SharedName(node), *value}}).IgnoreError();  // It may be unused.
  }
}

absl::Status RunProbe(const LoadedModel& model, const Subgraph& step, Probe& probe) {
  std::vector<TensorId> inputs;
  const StepSpec plain = ChooseProbe(step, inputs);
  ASSIGN_OR_RETURN(const auto quiet, StripChecks(*model.graph));  // Zeros may well fail an assert.
  ASSIGN_OR_RETURN(const StepSpec spec, AddTaps(quiet, plain,
                                                std::array{Tap{.tensor = "*",
                                                               .as = Tap::As::kTensor,
                                                               .max_bytes = kMaxTensorBytes,
                                                               .sees_helpers = true}}));
  Session session(quiet, ReadingOnly());
  ASSIGN_OR_RETURN(const auto plan, session.Prepare(spec));
  FillVariables(model, plain, session);
  ShapeWatcher watcher(&probe);
  Listener* const listener = &watcher;
  absl::Status status;
  for (const int64_t times : {1, 2}) {
    std::vector<Tensor> feeds;
    bool is_open = false;
    for (const TensorId id : inputs) {
      const Node& node = model.graph->nodes()[id.node];
      const Shape declared = *DeclaredShape(node, 0).dims;
      Shape shape = WithInspectedSizes(declared);
      is_open |= shape != declared;
      for (size_t i = 0; i < shape.size(); ++i) shape[i] *= declared[i] < 0 ? times : 1;
      ASSIGN_OR_RETURN(feeds.emplace_back(), Zeros(node.outputs[0].dtype, shape));
    }
    status.Update(
        plan->RunWith(feeds, {{&listener, 1}, kLongestProbe, &watcher.is_endless}).status());
    watcher.is_first = false;
    const bool is_cut_short = watcher.is_endless || absl::IsDeadlineExceeded(status);
    if (watcher.is_endless)
      status = absl::CancelledError(
          absl::StrCat("on zeros, a loop takes over ", kMaxIterations, " turns"));
    for (auto& [name, seen] : probe.tensors) {
      if (is_cut_short && seen.count > 1) seen.count = 0;  // A loop's costs are then unknown.
    }
    if (!is_open) return status;
    if (is_cut_short) break;
  }
  // Without a second look, there is no telling which sizes follow the inputs'.
  for (auto& [name, seen] : probe.tensors) {
    if (seen.shape.dims && !watcher.seen_again.contains(name))
      std::ranges::fill(*seen.shape.dims, -1);
  }
  return status;
}

}  // namespace

Shape WithInspectedSizes(Shape declared) {
  if (!declared.empty() && declared[0] < 0) declared[0] = 1;
  std::ranges::replace(declared, -1, 64);
  return declared;
}

Probe ProbeShapes(const LoadedModel& model, const Subgraph& step) {
  Probe probe;
  probe.trouble = RunProbe(model, step, probe);
  return probe;
}

PartialShape DeclaredShape(const Node& node, int output) {
  if (node.op == "Const" && node.is_typed)
    return FromProto(node.message->attr().at("value").tensor().tensor_shape())
        .value_or(PartialShape());
  if (IsVariable(node) || absl::StartsWith(node.op, "Placeholder"))
    return node.Attr<PartialShape>("shape").value_or(PartialShape());
  const auto shapes =
      node.Attr<std::vector<PartialShape>>("_output_shapes").value_or(std::vector<PartialShape>());
  return output < std::ssize(shapes) ? shapes[output] : PartialShape();
}

}  // namespace graphtap
