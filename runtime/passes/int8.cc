// Runs a layer on eight-bit integers if that is what its numbers are: its input has just been
// quantized, and its weights are whole steps from -127 to 127. `graphtap graph quantize` writes
// such graphs.

#include <cmath>

#include <absl/strings/match.h>

#include "runtime/kernels/nn/int8_layer.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"
#include "runtime/passes/pattern.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// The kernels multiply two steps and divide by a third, which within these cannot overflow.
constexpr float kSmallestStep = 0x1p-40F;
constexpr float kLargestStep = 0x1p24F;

std::optional<Int8Scale> ReadQuantizer(const Body& body, const Operation& op) {
  if (!op.is_free() || !absl::StartsWith(op.op, "QuantizeAndDequantizeV") ||
      op.outputs[0].dtype != DType::kFloat || !op.Get<bool>("range_given") ||
      op.Get<int64_t>("num_bits") != 8 || op.Get<int64_t>("axis") != -1 ||
      op.Get<std::string>("round_mode") != "HALF_TO_EVEN") {
    return std::nullopt;
  }
  const bool is_signed = op.Get<bool>("signed_input");
  const float high = NumberAt(body, op.inputs[2]).value_or(0);
  if (!(high / 255 >= kSmallestStep && high / 127 <= kLargestStep) ||
      op.Get<bool>("narrow_range") != is_signed ||
      NumberAt(body, op.inputs[1]) != (is_signed ? -high : 0)) {
    return std::nullopt;
  }
  return Int8Scale{is_signed ? DType::kInt8 : DType::kUint8, high / (is_signed ? 127.0F : 255.0F)};
}

// Returns the weights as integers, with the step of each of the last axis. Returns nothing unless
// that is exact.
std::optional<Tensor> ToLevels(const Tensor& weights, std::vector<float>& steps) {
  const std::span<const float> values = weights.values<float>();
  steps.assign(weights.dim(-1), 0);
  for (size_t row = 0; row < values.size(); row += steps.size()) {
    for (size_t c = 0; c < steps.size(); ++c)
      steps[c] = std::max(steps[c], std::abs(values[row + c]) / 127);
  }
  std::ranges::replace(steps, 0.0F, 1.0F);
  if (std::ranges::max(steps) > kLargestStep) return std::nullopt;
  absl::StatusOr<Tensor> levels = Tensor::Allocate(DType::kInt8, weights.shape());
  if (!levels.ok()) return std::nullopt;
  int8_t* const out = levels->mutable_values<int8_t>().data();
  for (size_t row = 0; row < values.size(); row += steps.size()) {
    for (size_t c = 0; c < steps.size(); ++c) {
      const float level = values[row + c] / steps[c];
      if (!std::isfinite(level) || std::abs(level - std::rint(level)) > 1e-3F) return std::nullopt;
      out[row + c] = static_cast<int8_t>(std::rint(level));
    }
  }
  return *std::move(levels);
}

class Int8Rewriter {
 public:
  explicit Int8Rewriter(Body& body) : body_(body) {}

  void Run() {
    for (int id = 0; id < body_.size(); ++id) Consider(id);
    for (const auto& [id, scale] : quantizers_) {
      Operation& op = body_[id];
      const auto takes_integers = [&](int reader) { return layers_.contains(reader); };
      if (std::ranges::all_of(op.readers, takes_integers)) {
        Quantize(id, scale);
      } else {
        for (const int reader : op.readers) layers_.erase(reader);
      }
    }
    for (auto& [id, layer] : layers_) {
      Operation& op = body_[id];
      op.op = layer.is_convolution ? "_Int8Conv2D" : "_Int8MatMul";
      op.inputs[1] = body_.AddConstant(layer.weights);
      op.input_dtypes[0] = layer.input.dtype;
      op.outputs[0].dtype = layer.output.dtype;
      op.input_dtypes[1] = DType::kInt8;
      op.factory = [layer = layer](const KernelSetup& setup) {
        return CreateInt8Layer(layer, setup);
      };
    }
  }

 private:
  void Consider(int id) {
    const Operation& op = body_[id];
    const absl::string_view form = FusedFormOf(op);
    const bool is_convolution = form == "_FusedConv2D";
    if (!is_convolution && form != "_FusedMatMul" && form != "_FusedBatchMatMul") return;
    const auto transposes = [&](const char* name) {
      return op.op_def->attrs.contains(name) && op.Get<bool>(name);
    };
    const std::optional<Int8Scale> input = ReadQuantizer(body_, body_[op.inputs[0].node]);
    const Tensor* const given = body_.ConstantAt(op.inputs[1]);
    if (!input || given == nullptr || given->size() == 0 ||
        given->rank() != (is_convolution ? 4 : 2) || transposes("transpose_a") ||
        transposes("adj_x") || std::ranges::count(op.inputs, op.inputs[0]) > 1) {
      return;
    }
    Int8Layer layer{is_convolution, *input};
    const absl::StatusOr<Tensor> weights =
        transposes("transpose_b") || transposes("adj_y") ? Transposed(*given, {1, 0}) : *given;
    const std::optional<Tensor> levels =
        weights.ok() ? ToLevels(*weights, layer.steps) : std::nullopt;
    if (!levels) return;
    layer.weights = *levels;
    layers_[id] = std::move(layer);
    quantizers_[op.inputs[0].node] = *input;
  }

  // Returns whether the layer can round its own results, which then never exist as floats.
  bool CanWriteIntegers(int id, int quantizer, const Int8Scale& scale) const {
    const Operation& op = body_[id];
    if (!layers_.contains(id) || !IsReadOnlyBy(op, quantizer)) return false;
    if (!op.op_def->attrs.contains("fused_ops")) return true;
    auto stages = op.Get<std::vector<std::string>>("fused_ops");
    if (scale.dtype == DType::kUint8 && !stages.empty() && stages.back() == "Relu")
      stages.pop_back();
    if (stages.empty()) return true;
    const Tensor* const bias =
        stages == std::vector<std::string>{"BiasAdd"} ? body_.ConstantAt(op.inputs[2]) : nullptr;
    return bias != nullptr && bias->shape() == Shape{layers_.at(id).weights.dim(-1)};
  }

  // Quantizers come in order, so it is settled by now whether the layer before has integers.
  void Quantize(int id, const Int8Scale& scale) {
    const TensorId source = body_[id].inputs[0];
    if (CanWriteIntegers(source.node, id, scale) && !body_[id].is_root) {
      layers_[source.node].output = scale;
      return body_.Redirect({id}, source);
    }
    Operation& op = body_[id];
    op.op = "_Quantize";
    op.outputs[0].dtype = scale.dtype;
    op.factory = [scale](const KernelSetup&) { return CreateQuantizer(scale); };
  }

  Body& body_;
  std::map<int, Int8Layer> layers_;
  std::map<int, Int8Scale> quantizers_;
};

}  // namespace

// A check could not see an infinity that a layer makes and then rounds to its largest integer.
void UseInt8(Body& body, const PassContext& context) {
  if (context.IsOn(Pass::kInt8) && context.options.device == Device::kCpu &&
      context.check_numerics == NumericsCheck::kOff) {
    Int8Rewriter(body).Run();
  }
}

}  // namespace graphtap
