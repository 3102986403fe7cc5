// Joins convolutions that feed each other, as in a separable or an inverted residual block, into
// one op; see kernels/nn/convolution_chain.h. It stands where the last of them stood.

#include "runtime/cpu/row_pipeline.h"
#include "runtime/cpu/scan.h"
#include "runtime/kernels/nn/convolution_chain.h"
#include "runtime/kernels/post_ops.h"
#include "runtime/passes/layers.h"
#include "runtime/passes/passes.h"

namespace graphtap {
namespace {

// Returns the op as a link with no bias and no activation, or nothing if it cannot work by rows.
std::optional<ChainLink> AsLink(const Body& body, const Operation& op) {
  const absl::string_view form = FusedFormOf(op);
  const bool is_depthwise = form == "_FusedDepthwiseConv2dNative";
  if (!is_depthwise && form != "_FusedConv2D") return std::nullopt;
  const Tensor* const filter = body.ConstantAt(op.inputs[1]);
  if (filter == nullptr || filter->rank() != 4 || filter->size() == 0) return std::nullopt;
  const bool suits = is_depthwise ? filter->dim(3) == 1
                                  : filter->dim(0) * filter->dim(1) == 1 ||
                                        filter->dim(2) < kTooManyChannelsToGather;
  if (!suits || !AreFloatsFinite(filter->values<float>().data(), filter->size()))
    return std::nullopt;
  return ChainLink{&op, is_depthwise, *filter};
}

// A link that is not the last has no more than a constant scale and bias, and an activation.
std::optional<ChainLink> AsInnerLink(const Body& body, const Operation& op) {
  std::optional<ChainLink> link = AsLink(body, op);
  if (!link || !op.op_def->attrs.contains("fused_ops")) return link;
  const auto names = op.Get<std::vector<std::string>>("fused_ops");
  std::span<const std::string> stages = names;
  const int64_t channels = link->filter.dim(link->is_depthwise ? 2 : 3);
  size_t input = 2;
  const auto take_vector = [&](int max_rank) {
    const Tensor* const value = body.ConstantAt(op.inputs[input]);
    if (value == nullptr || value->dtype() != DType::kFloat || value->size() != channels ||
        value->rank() == 0 || value->rank() > max_rank || value->dim(-1) != channels) {
      return Tensor();
    }
    ++input;
    return *value;
  };
  if (!stages.empty() && stages[0] == kScaleAndShift && op.inputs.size() == 4) {
    link->scale = take_vector(1);
    link->bias = take_vector(1);
  } else if (!stages.empty() && (stages[0] == "BiasAdd" || stages[0] == "Add") &&
             op.inputs.size() == 3) {
    link->bias = take_vector(stages[0] == "Add" ? 4 : 1);
  }
  if (input != op.inputs.size()) return std::nullopt;
  if (link->bias.has_value()) stages = stages.subspan(1);
  if (stages.empty()) return link;
  link->activation = {ActivationNamed(stages[0]), op.Get<float>("leakyrelu_alpha")};
  return stages.size() == 1 && link->activation.kind != FloatMap::kNone ? link : std::nullopt;
}

}  // namespace

void ChainConvolutions(Body& body, const PassContext& context) {
  if (!context.IsOn(Pass::kChain) || context.options.device != Device::kCpu) return;
  for (int id = body.size() - 1; id >= 0; --id) {
    std::optional<ChainLink> last = AsLink(body, body[id]);
    if (!last) continue;
    std::vector<ChainLink> links = {*std::move(last)};
    int first = id;
    while (links.size() < kMaxRowLayers) {
      const int before = body[first].inputs[0].node;
      std::optional<ChainLink> link = AsInnerLink(body, body[before]);
      if (!link || !IsReadOnlyBy(body[before], first)) break;
      links.insert(links.begin(), *std::move(link));
      body[before].is_dropped = true;
      first = before;
    }
    if (first == id) continue;
    Operation& op = body[id];
    op.op = "_ConvolutionChain";
    op.inputs[0] = body[first].inputs[0];
    op.factory = [links](const KernelSetup& setup) { return CreateConvolutionChain(links, setup); };
  }
}

}  // namespace graphtap
