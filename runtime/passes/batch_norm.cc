// Gathers the constant scales and shifts of a layer's channels into one of each. That is what a
// batch norm is, at inference, however it was exported.
//
// On the CPU the layer then scales its own sums, so a sum that overflows still does. Neither a
// GPU's kernels nor TensorFlow's can, and for those the scale is folded into the weights.

#include <cmath>

#include "base/status.h"
#include "runtime/cpu/statistics.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"

namespace graphtap {
namespace {

absl::StatusOr<Tensor> VectorOf(std::span<const float> values, DType dtype) {
  ASSIGN_OR_RETURN(Tensor vector, Tensor::Allocate(DType::kFloat, {std::ssize(values)}));
  std::ranges::copy(values, vector.mutable_values<float>().begin());
  return CastTo(vector, dtype);
}

// Returns nothing if a weight would overflow, or would vanish and so make NaN of an infinite input.
std::optional<Tensor> ScaledWeights(const Tensor& weights, std::span<const float> scale) {
  const absl::StatusOr<Tensor> given = CastTo(weights, DType::kFloat);
  absl::StatusOr<Tensor> products = Tensor::Allocate(DType::kFloat, weights.shape());
  if (!given.ok() || !products.ok()) return std::nullopt;
  for (int64_t at = 0; at < weights.size(); at += std::ssize(scale)) {
    CombineFloats(FloatOp::kMultiply, &given->values<float>()[at], 1, scale.data(), 1,
                  &products->mutable_values<float>()[at], std::ssize(scale));
  }
  for (int64_t i = 0; i < weights.size(); ++i) {
    if (products->values<float>()[i] == 0 && given->values<float>()[i] != 0 &&
        scale[i % scale.size()] != 0) {
      return std::nullopt;
    }
  }
  const absl::StatusOr<Tensor> scaled = CastTo(*products, weights.dtype());
  return scaled.ok() && IsAllFinite(*scaled, 1) ? std::optional(*scaled) : std::nullopt;
}

// The ops after a layer, as far as they only scale and shift its channels.
class Chain {
 public:
  Chain(Body& body, int layer, int rank, int64_t channels)
      : body_(body),
        layer_(layer),
        last_(layer),
        rank_(rank),
        scale_(channels, 1),
        shift_(channels, 0) {
    while (body_[last_].readers.size() == 1 && Extend(body_[last_].readers[0])) {
    }
  }

  void Fold(const PassContext& context, absl::string_view fused) {
    // A sum alone is left for FusePostOps, but TensorFlow fuses only a BiasAdd.
    if (!is_scaled_ && (!context.is_for_file || last_ == layer_)) return;
    Operation& layer = body_[layer_];
    const Tensor weights = *body_.ConstantAt(layer.inputs[1]);
    const absl::StatusOr<Tensor> scale = VectorOf(scale_, DType::kFloat);
    const absl::StatusOr<Tensor> shift = VectorOf(shift_, weights.dtype());
    if (!scale.ok() || !shift.ok() || !IsAllFinite(*scale, 1) || !IsAllFinite(*shift, 1)) return;
    Operation& last = body_[last_];
    if (context.options.device == Device::kCpu && !context.is_for_file) {
      body_.ReplaceOp(
          last_, *context.registry.FindOp(fused),
          {layer.inputs[0], layer.inputs[1], body_.AddConstant(*scale), body_.AddConstant(*shift)},
          {{"fused_ops", std::vector<std::string>{kScaleAndShift}}}, &layer);
      last.last_name = std::exchange(last.name, layer.name);
      last.origin = layer.origin;
    } else {
      const std::optional<Tensor> scaled = ScaledWeights(weights, scale_);
      if (!scaled) return;
      layer.inputs[1] = body_.AddConstant(*scaled);
      body_.ReplaceOp(last_, *context.registry.FindOp("BiasAdd"),
                      {{layer_}, body_.AddConstant(*shift)});
    }
    last.outputs.resize(1);
  }

 private:
  // Returns an empty value unless the input is a constant with one value, or one for each channel.
  std::vector<float> PerChannel(const Operation& op, size_t input, bool is_vector) const {
    const Tensor* const value = body_.ConstantAt(op.inputs[input]);
    if (value == nullptr || value->rank() > rank_) return {};
    const absl::StatusOr<Tensor> floats = CastTo(*value, DType::kFloat);
    if (!floats.ok()) return {};
    const std::span<const float> values = floats->values<float>();
    if (is_vector && value->shape() != Shape{std::ssize(scale_)}) return {};
    if (values.size() == 1) return std::vector(scale_.size(), values[0]);
    if (values.size() != scale_.size() || value->dim(-1) != value->size()) return {};
    return {values.begin(), values.end()};
  }

  bool Extend(int id) {
    if (id == Body::kResult || !IsReadOnlyBy(body_[last_], id) || !body_[id].is_free())
      return false;
    const Operation& op = body_[id];
    const bool is_first = op.inputs[0].node == last_;
    if (op.op.substr(0, 14) == "FusedBatchNorm" && op.inputs.size() == 5) {
      if (!is_first || !AddBatchNorm(id)) return false;
    } else if (op.op == "Mul" || (IsSum(op) && (is_first || op.op != "BiasAdd")) ||
               (op.op == "Sub" && is_first)) {
      const std::vector<float> values = PerChannel(op, is_first ? 1 : 0, op.op == "BiasAdd");
      if (values.empty() || (op.op == "Mul" && !CanScaleBy(values))) return false;
      for (size_t c = 0; c < values.size(); ++c) {
        if (op.op == "Mul") {
          Apply(c, values[c], 0);
        } else {
          Apply(c, 1, op.op == "Sub" ? -values[c] : values[c]);
        }
      }
      is_scaled_ |= op.op == "Mul";
    } else {
      return false;
    }
    last_ = id;
    return true;
  }

  bool AddBatchNorm(int id) {
    const Operation& op = body_[id];
    if (!op.op_def->attrs.contains("exponential_avg_factor") || op.Get<bool>("is_training") ||
        rank_ < 4 || !HasChannelsLast(op) || !ReadsOnlyFirstOutput(id)) {
      return false;
    }
    std::array<std::vector<float>, 4> vectors;
    for (size_t i = 0; i < vectors.size(); ++i) {
      vectors[i] = PerChannel(op, i + 1, /*is_vector=*/true);
      if (vectors[i].empty()) return false;
    }
    const auto& [scale, offset, mean, variance] = vectors;
    const auto epsilon = op.Get<float>("epsilon");
    std::vector<float> factors = scale;
    for (size_t c = 0; c < scale.size(); ++c) factors[c] /= std::sqrt(variance[c] + epsilon);
    if (!CanScaleBy(factors)) return false;
    for (size_t c = 0; c < scale.size(); ++c)
      Apply(c, factors[c], offset[c] - mean[c] * factors[c]);
    is_scaled_ = true;
    return true;
  }

  // Returns whether one product can stand for the scale so far and then these. It cannot if the
  // first could overflow where the second scales down again, or if the product of the two is too
  // small to hold.
  bool CanScaleBy(std::span<const float> factors) const {
    return std::ranges::equal(scale_, factors, [](float scale, float factor) {
      return (std::abs(scale) <= 1 || std::abs(factor) >= 1) &&
             (scale * factor != 0 || scale == 0 || factor == 0);
    });
  }

  bool ReadsOnlyFirstOutput(int id) const {
    const auto is_other = [&](TensorId read) { return read.node == id && read.output > 0; };
    return std::ranges::none_of(body_[id].readers, [&](int reader) {
      return std::ranges::any_of(reader == Body::kResult ? body_.results : body_[reader].inputs,
                                 is_other);
    });
  }

  void Apply(size_t channel, float factor, float term) {
    scale_[channel] *= factor;
    shift_[channel] = shift_[channel] * factor + term;
  }

  Body& body_;
  const int layer_;
  int last_;
  const int rank_;
  std::vector<float> scale_;
  std::vector<float> shift_;
  bool is_scaled_ = false;
};

}  // namespace

void FoldBatchNorms(Body& body, const PassContext& context) {
  // The shift is a bias, which becomes part of the layer.
  if (!context.IsOn(Pass::kBatchNorm) || !context.IsOn(Pass::kBias)) return;
  for (int id = 0; id < body.size(); ++id) {
    const Operation& op = body[id];
    const absl::string_view fused = FusedFormOf(op, context.options.device);
    if (fused.empty() || fused == op.op || op.op == "BatchMatMulV2") continue;
    const Tensor* const weights = body.ConstantAt(op.inputs[1]);
    if (weights == nullptr || weights->rank() < 2 || weights->size() == 0) continue;
    if (op.op == "MatMul" && op.Get<bool>("transpose_b")) continue;
    // In each of these the weights have the rank of the result, and its channels last.
    const int64_t channels =
        weights->dim(-1) * (op.op == "DepthwiseConv2dNative" ? weights->dim(-2) : 1);
    Chain(body, id, weights->rank(), channels).Fold(context, fused);
  }
}

}  // namespace graphtap
