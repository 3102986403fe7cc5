// Joins element-wise ops that feed each other into one; see kernels/math/elementwise_chain.h. It
// stands where the last of them stood.

#include <map>
#include <set>

#include <absl/strings/strip.h>

#include "runtime/kernels/math/elementwise_chain.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/pattern.h"

namespace graphtap {
namespace {

// A link whose operands are still tensors of the body.
struct FoundLink {
  ElementwiseLink link;
  std::array<TensorId, 2> operands;
  std::vector<int> parts;  // Other ops that it stands for.
};

// A PReLU is spelt as a choice between x and its product with the slopes.
std::optional<FoundLink> FindPrelu(const Body& body, int id) {
  static const Pattern kX = Pattern::Any(0);
  static const Pattern kPrelu("SelectV2", {Pattern("Less", {kX, 0.0F}), kX * Pattern::Any(1), kX});
  Pattern::Captures found;
  if (!kPrelu.Matches(body, {id}, found)) return std::nullopt;
  const std::vector<int> parts = {body[id].inputs[0].node, body[id].inputs[1].node};
  const auto is_needed = [&](int part) {
    return body[part].readers.size() > 1 || body[part].is_root;
  };
  if (std::ranges::any_of(parts, is_needed)) return std::nullopt;
  return FoundLink{{&body[id], FloatOp::kPrelu}, {*found[0], *found[1]}, parts};
}

std::optional<FoundLink> FindLink(const Body& body, int id) {
  using enum FloatOp;
  static const std::map<absl::string_view, FloatOp> kOps = {
      {"Add", kAdd},        {"AddV2", kAdd},       {"Sub", kSubtract},    {"Mul", kMultiply},
      {"RealDiv", kDivide}, {"Maximum", kMaximum}, {"Minimum", kMinimum}, {"Square", kMultiply}};
  const Operation& op = body[id];
  if (!op.is_free() || op.may_be_dead || op.factory || op.outputs.size() != 1 ||
      op.outputs[0].dtype != DType::kFloat || op.inputs.empty())
    return std::nullopt;
  if (op.op == "SelectV2") return FindPrelu(body, id);
  FoundLink found{{&op}, {op.inputs.front(), op.inputs.back()}};
  if (const auto known = kOps.find(op.op); known != kOps.end()) found.link.op = known->second;
  found.link.map.kind = ActivationNamed(absl::StripPrefix(op.op, "_"));
  if (op.op == "LeakyRelu") found.link.map.alpha = op.Get<float>("alpha");
  if (!found.link.op && found.link.map.kind == FloatMap::kNone) return std::nullopt;
  return found;
}

// Returns, by their ops, the links that only `last` needs.
std::map<int, FoundLink> GrowChain(const Body& body, int last) {
  std::map<int, FoundLink> chain;
  std::set<int> inside;
  // Later ops come first, so all of an op's readers have been seen before it.
  std::set<int, std::greater<>> waiting = {last};
  while (!waiting.empty() && chain.size() < kMaxElementwiseLinks) {
    const int id = waiting.extract(waiting.begin()).value();
    const auto is_inside = [&](int reader) { return inside.contains(reader); };
    if (id != last && (body[id].is_root || !std::ranges::all_of(body[id].readers, is_inside)))
      continue;
    std::optional<FoundLink> found = FindLink(body, id);
    if (!found) continue;
    inside.insert(id);
    inside.insert(found->parts.begin(), found->parts.end());
    for (const TensorId operand : found->operands) {
      if (operand.node < id) waiting.insert(operand.node);
    }
    chain.emplace(id, *std::move(found));
  }
  return chain;
}

// Makes `chain` read what each Split among its inputs reads, and returns those.
std::vector<SplitInput> BypassSplits(const Body& body, Operation& chain) {
  std::vector<SplitInput> splits;
  for (size_t i = 0; i < chain.inputs.size(); ++i) {
    const auto [id, output] = chain.inputs[i];
    const Operation& op = body[id];
    if (op.op != "Split" || !op.is_free() || op.may_be_dead) continue;
    const Tensor* const axis = body.ConstantAt(op.inputs[0]);
    if (axis == nullptr || axis->rank() != 0) continue;
    splits.push_back({i, &op, axis->values<int32_t>()[0], output});
    chain.inputs[i] = op.inputs[1];
  }
  return splits;
}

void JoinChain(Body& body, const std::map<int, FoundLink>& chain) {
  std::vector<TensorId> values;
  for (const auto& [id, found] : chain) {
    for (const TensorId operand : found.operands) {
      if (!chain.contains(operand.node) && std::ranges::count(values, operand) == 0)
        values.push_back(operand);
    }
  }
  Operation& last = body[chain.rbegin()->first];
  last.op = "_ElementwiseChain";
  last.inputs = values;
  last.input_dtypes.assign(values.size(), DType::kFloat);
  std::vector<ElementwiseLink> links;
  for (const auto& [id, found] : chain) {
    ElementwiseLink& link = links.emplace_back(found.link);
    for (const size_t side : {0, 1})
      link.operands[side] = std::ranges::find(values, found.operands[side]) - values.begin();
    values.push_back({id});
    body[id].is_dropped = &body[id] != &last;
    for (const int part : found.parts) body[part].is_dropped = true;
  }
  last.factory = [links, splits = BypassSplits(body, last)](const KernelSetup&) {
    return CreateElementwiseChain(links, splits);
  };
}

}  // namespace

void ChainElementwiseOps(Body& body, const PassContext& context) {
  if (!context.IsOn(Pass::kChain) || context.options.device != Device::kCpu) return;
  // A graph with no layer works on a few numbers, for which the separate ops are quicker.
  bool has_layer = false;
  for (int id = 0; id < body.size(); ++id)
    has_layer |=
        body[id].runs() && body[id].op_def != nullptr && !body[id].op_def->fused_op.empty();
  for (int id = body.size() - 1; id >= 0 && has_layer; --id) {
    const std::map<int, FoundLink> chain = GrowChain(body, id);
    if (chain.size() > 1 || (chain.size() == 1 && !chain.at(id).parts.empty()))
      JoinChain(body, chain);
  }
}

}  // namespace graphtap
