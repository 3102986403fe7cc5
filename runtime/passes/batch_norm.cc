// Folds constant scales and shifts of a layer's channels into its weights and one bias. That is
// what a batch norm is, at inference, however it was exported.

#include <cmath>

#include "runtime/kernels/cast.h"
#include "runtime/kernels/nn/convolution.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"

namespace graphtap {
namespace {

constexpr float kLargestHalf = 65504;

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

  void Fold(const Registry& registry, bool wants_bias_add) {
    // A sum alone is left for FuseTails, but TensorFlow fuses only a BiasAdd.
    if (!is_scaled_ && (!wants_bias_add || last_ == layer_)) return;
    const Tensor& given = *body_.ConstantAt(body_[layer_].inputs[1]);
    const int64_t channels = std::ssize(scale_);
    const absl::StatusOr<Tensor> weights = CastTo(given, DType::kFloat);
    absl::StatusOr<Tensor> scale = Tensor::Allocate(DType::kFloat, {channels});
    absl::StatusOr<Tensor> bias = Tensor::Allocate(DType::kFloat, {channels});
    if (!weights.ok() || !scale.ok() || !bias.ok()) return;
    std::ranges::copy(scale_, scale->mutable_values<float>().begin());
    absl::StatusOr<Tensor> scaled = ScaledFilter(*weights, *scale);
    if (!scaled.ok()) return;
    std::ranges::copy(shift_, bias->mutable_values<float>().begin());
    const bool is_half = given.dtype() == DType::kHalf;
    const float largest = is_half ? kLargestHalf : std::numeric_limits<float>::max();
    const auto fits = [largest](float value) { return std::abs(value) <= largest; };
    if (!std::ranges::all_of(scale_, fits) || !std::ranges::all_of(shift_, fits) ||
        (is_half && !std::ranges::all_of(scaled->values<float>(), fits))) {
      return;
    }
    scaled = CastTo(*scaled, given.dtype());
    bias = CastTo(*bias, given.dtype());
    if (!scaled.ok() || !bias.ok()) return;
    const TensorId filter = body_[layer_].inputs[1] = body_.AddConstant(*std::move(scaled));
    body_[filter.node].scaling = std::make_shared<Scaling>(Scaling{given, *scale});
    body_[last_].outputs.resize(1);
    body_.Become(last_, *registry.FindOp("BiasAdd"),
                 {{layer_}, body_.AddConstant(*std::move(bias))});
  }

 private:
  // Empty unless the input is a constant with one value, or one for each channel.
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
      if (values.empty()) return false;
      for (size_t c = 0; c < values.size(); ++c) {
        op.op == "Mul" ? Apply(c, values[c], 0)
                       : Apply(c, 1, op.op == "Sub" ? -values[c] : values[c]);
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
    for (size_t c = 0; c < scale.size(); ++c) {
      const float factor = scale[c] / std::sqrt(variance[c] + epsilon);
      Apply(c, factor, offset[c] - mean[c] * factor);
    }
    return is_scaled_ = true;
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
  if (!context.IsOn(Pass::kBatchNorm)) return;
  // Until its bias is fused, a scaled layer has a result that the model never had.
  if (context.check_numerics != NumericsCheck::kOff && !context.IsOn(Pass::kBias)) return;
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
    Chain(body, id, weights->rank(), channels).Fold(context.registry, context.is_for_file);
  }
}

// A convolution reads only its packed filter, and the session keeps the unscaled one anyway.
void ScaleWhenPacking(Body& body, const PassContext& context) {
  if (context.is_for_file || context.options.device != Device::kCpu) return;
  for (int id = 0; id < body.size(); ++id) {
    Operation& op = body[id];
    if (op.factory || FusedFormOf(op) != "_FusedConv2D") continue;
    const Scaling* const scaling = body[op.inputs[1].node].scaling.get();
    // A filter of one input channel can run as a depthwise one, which is not packed.
    if (scaling == nullptr || scaling->filter.dim(-2) == 1) continue;
    op.inputs[1] = body.AddConstant(scaling->filter);
    op.factory = std::bind_front(CreateScalingConvolution, scaling->scale);
  }
}

}  // namespace graphtap
