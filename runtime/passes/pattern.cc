#include "runtime/passes/pattern.h"

#include <cmath>

namespace graphtap {

std::optional<float> NumberAt(const Body& body, TensorId id) {
  const Tensor* const value = body.ConstantAt(id);
  if (value == nullptr || value->rank() > 0) return std::nullopt;
  if (value->dtype() == DType::kHalf) return static_cast<float>(value->values<Half>()[0]);
  if (value->dtype() != DType::kFloat) return std::nullopt;
  return value->values<float>()[0];
}

Pattern Pattern::Any(int capture) {
  Pattern any(0.0F);
  any.capture_ = capture;
  return any;
}

bool Pattern::Matches(const Body& body, TensorId id, Captures& captures) const {
  if (capture_ >= 0) return (captures[capture_] = captures[capture_].value_or(id)) == id;
  if (op_.empty()) {
    const std::optional<float> number = NumberAt(body, id);
    if (!number) return false;
    const float rounding = body.ConstantAt(id)->dtype() == DType::kHalf ? 5e-4F : 1e-6F;
    return std::abs(*number - number_) <= rounding * std::abs(number_);
  }
  const Captures before = captures;
  if (op_ == kEither) {
    if (inputs_[0].Matches(body, id, captures)) return true;
    captures = before;
    return inputs_[1].Matches(body, id, captures);
  }
  const Operation& op = body[id.node];
  if ((op.op == "Add" ? "AddV2" : op.op) != op_ || !op.is_free()) return false;
  if (op.op == "Mean" && !op.Get<bool>("keep_dims")) return false;
  if (MatchesInputs(body, op.inputs, captures)) return true;
  const bool commutes = op_ == "AddV2" || op_ == "Mul" || op_ == "SquaredDifference";
  if (!commutes) return false;
  captures = before;
  return MatchesInputs(body, {{op.inputs[1], op.inputs[0]}}, captures);
}

bool Pattern::MatchesInputs(const Body& body, std::span<const TensorId> ids,
                            Captures& captures) const {
  return std::ranges::equal(inputs_, ids, [&](const Pattern& input, TensorId id) {
    return input.Matches(body, id, captures);
  });
}

}  // namespace graphtap
