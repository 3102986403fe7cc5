// Puts one op in place of each GELU, Swish, layer norm and scaled integer product, which models
// spell out in many.

#include "runtime/passes/formulas.h"

#include <numbers>

#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/pattern.h"

namespace graphtap {
namespace {

enum Capture : uint8_t { kX, kAxes, kScale, kOffset, kEpsilon };

struct Formula {
  Pass pass;
  absl::string_view op;
  Pattern pattern;
  bool is_only_for_cpu = false;
};

// Matches x times half of `twice_share`, with the three factors grouped in any way.
Pattern Gelu(const Pattern& x, const Pattern& twice_share) {
  return twice_share * (0.5F * x) | (0.5F * twice_share) * x | 0.5F * (twice_share * x);
}

std::vector<Formula> ListFormulas() {
  const Pattern x = Pattern::Any(kX);
  const auto over_root_two = [](const Pattern& a) {
    return a / std::numbers::sqrt2_v<float> | (1 / std::numbers::sqrt2_v<float>)*a;
  };
  const Pattern exact = (1.0F + Pattern("Erf", {over_root_two(x)})) |
                        Pattern("Erfc", {over_root_two(Pattern("Neg", {x}))});
  const Pattern approximate =
      1.0F + Pattern("Tanh", {0.7978845608F * (0.044715F * Pattern("Pow", {x, 3.0F}) + x)});
  const Pattern ramp("Relu6", {x + 3.0F});
  const Pattern hard_sigmoid =
      Pattern("Minimum", {Pattern("Maximum", {x * (1.0F / 6) + 0.5F, 0.0F}), 1.0F}) |
      ramp * (1.0F / 6) | ramp / 6.0F;

  return {{Pass::kGelu, "_GeluExact", Gelu(x, exact)},
          {Pass::kGelu, "_GeluApproximate", Gelu(x, approximate)},
          {Pass::kActivation, "_Swish", Pattern("Sigmoid", {1.0F * x | x}) * x},
          {Pass::kActivation, "_HardSwish", hard_sigmoid * x, /*is_only_for_cpu=*/true}};
}

Pattern LayerNormPattern() {
  const Pattern x = Pattern::Any(kX);
  const Pattern axes = Pattern::Any(kAxes);
  const Pattern scale = Pattern::Any(kScale);
  const Pattern offset = Pattern::Any(kOffset);
  const Pattern mean("Mean", {x, axes});
  const Pattern variance(
      "Mean", {Pattern("SquaredDifference", {mean, x}) | Pattern("Square", {x - mean}), axes});
  const Pattern inverse("Rsqrt", {variance + Pattern::Any(kEpsilon)});
  const Pattern factor = inverse * scale;
  return (factor * x + ((factor * Pattern("Neg", {mean}) + offset) | (offset - factor * mean))) |
         ((inverse * (x - mean) |
           (x - mean) / Pattern("Sqrt", {variance + Pattern::Any(kEpsilon)})) *
              scale +
          offset);
}

// The post-ops of a dynamically quantized layer can be fused only once it gives floats.
void RecognizeScaledProduct(Body& body, int id, const PassContext& context) {
  static const Pattern kProduct(
      "_IntegerMatMul", {Pattern::Any(0), Pattern::Any(1), Pattern::Any(2), Pattern::Any(3)});
  static const Pattern kScaled = Pattern("Cast", {kProduct}) * Pattern::Any(4);
  Pattern::Captures found;
  if (!context.IsOn(Pass::kInt8) || body[id].outputs[0].dtype != DType::kFloat ||
      !kScaled.Matches(body, {id}, found))
    return;
  body.ReplaceOp(id, *context.registry.FindOp("_ScaledIntegerMatMul"),
                 {*found[0], *found[1], *found[2], *found[3], *found[4]});
}

}  // namespace

std::optional<LayerNormParts> FindLayerNorm(const Body& body, TensorId id) {
  static const Pattern kPattern = LayerNormPattern();
  Pattern::Captures found;
  const std::optional<float> epsilon =
      kPattern.Matches(body, id, found) ? NumberAt(body, *found[kEpsilon]) : std::nullopt;
  if (!epsilon) return std::nullopt;
  return LayerNormParts{*found[kX], *found[kAxes], *found[kScale], *found[kOffset], *epsilon};
}

void RecognizeFormulas(Body& body, const PassContext& context) {
  static const std::vector<Formula> kFormulas = ListFormulas();
  for (int id = 0; id < body.size(); ++id) {
    if (!body[id].is_free() || body[id].outputs.size() != 1 ||
        !IsWorthFusing(body[id].outputs[0].dtype, context.options.device))
      continue;
    RecognizeScaledProduct(body, id, context);
    for (const auto& [pass, op, pattern, is_only_for_cpu] : kFormulas) {
      if (is_only_for_cpu && context.options.device != Device::kCpu) continue;
      Pattern::Captures found;
      if (context.IsOn(pass) && pattern.Matches(body, {id}, found))
        body.ReplaceOp(id, *context.registry.FindOp(op), {*found[kX]});
    }
    const auto norm = context.IsOn(Pass::kLayerNorm) ? FindLayerNorm(body, {id}) : std::nullopt;
    if (!norm) continue;
    body.ReplaceOp(id, *context.registry.FindOp("_LayerNorm"),
                   {norm->x, norm->axes, norm->scale, norm->offset}, {{"epsilon", norm->epsilon}});
  }
}

}  // namespace graphtap
