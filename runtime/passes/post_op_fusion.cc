// Fuses the bias, residual add and activation that follow a layer into it; see kernels/post_ops.h.
// The fused op stands where the last of them stood, so all its inputs are ready.

#include <absl/strings/strip.h>

#include "runtime/graph/origin.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"

namespace graphtap {
namespace {

constexpr size_t kMaxFusedOps = 4;

// Returns what `fused_ops` would call the op, when its input `from` is the layer. Returns an empty
// value if it must stay.
std::string StageName(const Body& body, const Operation& op, size_t from,
                      const PassContext& context) {
  const absl::string_view name = absl::StripPrefix(op.op, "_");
  if (ActivationNamed(name) != FloatMap::kNone)
    return context.IsOn(Pass::kActivation) ? std::string(name) : "";
  if (op.op == "Reshape") return from == 0 && context.IsOn(Pass::kBias) ? "Reshape" : "";
  if (!IsSum(op) || (op.op == "BiasAdd" && from != 0)) return "";
  const bool is_bias = op.op == "BiasAdd" || body[op.inputs[1 - from].node].is_constant();
  if (!context.IsOn(is_bias ? Pass::kBias : Pass::kResidual)) return "";
  return op.op == "BiasAdd" ? "BiasAdd" : "Add";
}

// TensorFlow's own kernels take a bias, and then one of a few activations.
bool SuitsTensorFlow(const Operation& op, size_t from, absl::string_view fused,
                     size_t stage_count) {
  if (fused != "_FusedConv2D" && fused != "_FusedMatMul") return false;
  if (stage_count == 1) return op.op == "BiasAdd" && from == 0;
  return stage_count == 2 &&
         (op.op == "Relu" || op.op == "Relu6" || op.op == "Elu" || op.op == "LeakyRelu");
}

// Returns the list in one of the layer's attributes, with `last` added.
std::vector<std::string> Extended(const Operation& layer, const char* attr,
                                  absl::string_view last) {
  const auto& given = AttrOrEmpty(*layer.message, attr).list().s();
  std::vector<std::string> list(given.begin(), given.end());
  list.emplace_back(last);
  return list;
}

bool Fuse(Body& body, int id, size_t from, const PassContext& context) {
  Operation& op = body[id];
  const Operation& layer = body[op.inputs[from].node];
  const absl::string_view fused = FusedFormOf(layer, context.options.device);
  if (fused.empty() || !IsReadOnlyBy(layer, id)) return false;
  std::vector<std::string> stages;
  if (fused == layer.op) stages = layer.Get<std::vector<std::string>>("fused_ops");
  if (stages.size() >= kMaxFusedOps ||
      (!stages.empty() && ActivationNamed(stages.back()) != FloatMap::kNone))
    return false;
  if (stages.emplace_back(StageName(body, op, from, context)).empty()) return false;
  if (context.is_for_file && !SuitsTensorFlow(op, from, fused, stages.size())) return false;

  std::vector<TensorId> inputs = layer.inputs;
  if (op.inputs.size() == 2) inputs.push_back(op.inputs[1 - from]);
  std::map<std::string, AttrValue> attrs = {{"fused_ops", stages}};
  if (op.op == "LeakyRelu") attrs["leakyrelu_alpha"] = op.Get<float>("alpha");
  if (!context.is_for_file) {
    attrs[kFusedNamesAttr] = Extended(layer, kFusedNamesAttr, op.shown_name());
    attrs[kFusedKindsAttr] = Extended(layer, kFusedKindsAttr, op.shown_op());
  }
  body.ReplaceOp(id, *context.registry.FindOp(fused), std::move(inputs), attrs, &layer);
  op.last_name = std::exchange(op.name, layer.name);  // A stage's error names the stage.
  op.origin = layer.origin;
  return true;
}

}  // namespace

void FusePostOps(Body& body, const PassContext& context) {
  for (int id = 0; id < body.size(); ++id) {
    const Operation& op = body[id];
    if (!op.is_free() || op.inputs.empty() || op.inputs.size() > 2) continue;
    // Of two layers the later one is taken, so that the other's result is its residual.
    const size_t later = op.inputs.back().node > op.inputs[0].node ? 1 : 0;
    if (!Fuse(body, id, later, context)) Fuse(body, id, op.inputs.size() - 1 - later, context);
  }
}

}  // namespace graphtap
