// Quantizes to eight bits with ops that TensorFlow has: a Dequantize behind each weight, and a
// QuantizeAndDequantizeV2 before each layer. passes/int8.cc recognises them.

#include <cmath>

#include "base/status.h"
#include "graphtap/runtime/taps.h"
#include "runtime/plan/callees.h"
#include "runtime/plan/lower.h"
#include "runtime/tensor/copy.h"
#include "runtime/workbench/transform.h"

namespace graphtap {
namespace {

constexpr float kMaxLevel = 127;
constexpr int kWhole = -1;  // This axis means one range for the whole tensor.

// The nodes that stand for a constant take about as much as this.
constexpr int64_t kOverheadBytes = 400;

struct QuantizationPlan {
  std::map<int, int> constants;    // This maps each constant to the axis of its channels.
  std::map<int, TensorId> layers;  // This maps each layer to its input.
};

// Returns the tensor's shape, if it is a constant float.
std::optional<Shape> ConstantShape(const Graph& graph, TensorId id) {
  const Node& node = graph.nodes()[id.node];
  if (node.op != "Const" || node.outputs[0].dtype != DType::kFloat) return std::nullopt;
  Shape shape;
  for (const auto& dim : node.message->attr().at("value").tensor().tensor_shape().dim())
    shape.push_back(dim.size());
  return shape;
}

// Returns nothing if the node has no weights.
std::optional<int> ChannelAxis(const Node& node, size_t rank) {
  if (node.op == "BiasAdd") return kWhole;
  if (rank == 4 && (node.op == "Conv2D" || node.op == "DepthwiseConv2dNative"))
    return node.op == "Conv2D" ? 3 : 2;
  if (rank != 2 || (node.op != "MatMul" && node.op != "BatchMatMulV2")) return std::nullopt;
  return node.Get<bool>(node.op == "MatMul" ? "transpose_b" : "adj_y") ? 0 : 1;
}

// Gives the outermost graph's tensor that one of a function's is, or else node -1.
using Tracer = std::function<TensorId(TensorId)>;

// Adds the layers of `graph`, which lies `depth` functions inside `outermost`, and of its callees.
void Choose(const Graph& outermost, const Graph& graph, const Tracer& trace, size_t depth,
            std::set<const Function*>& seen, QuantizationPlan& plan) {
  for (int id = 0; id < std::ssize(graph.nodes()); ++id) {
    const Node& node = graph.nodes()[id];
    for (const Callee& callee : CalleesOf(node, graph)) {
      const Function& function = *callee.function;
      const auto arguments = std::span(node.inputs).last(function.parameters.size());
      const Tracer inner = [&](TensorId tensor) {
        const std::vector<Node>& nodes = function.graph->nodes();
        while (nodes[tensor.node].is_typed && nodes[tensor.node].op == "Identity")
          tensor = nodes[tensor.node].inputs[0];
        const size_t k =
            std::ranges::find(function.parameters, tensor) - function.parameters.begin();
        return k < arguments.size() ? trace(arguments[k]) : TensorId{-1};
      };
      if (depth < kMaxFunctionNesting && seen.insert(&function).second)
        Choose(outermost, *function.graph, inner, depth + 1, seen, plan);
    }
    const TensorId weights =
        node.is_typed && node.inputs.size() == 2 ? trace(node.inputs[1]) : TensorId{-1};
    const std::optional<Shape> shape =
        weights.node >= 0 ? ConstantShape(outermost, weights) : std::nullopt;
    const std::optional<int> axis = shape ? ChannelAxis(node, shape->size()) : std::nullopt;
    if (!axis ||
        3 * Product(*shape) <= kOverheadBytes + (*axis == kWhole ? 0 : 8 * (*shape)[*axis]))
      continue;
    plan.constants.emplace(weights.node, *axis);
    if (depth == 0 && node.op != "BiasAdd" && node.op != "DepthwiseConv2dNative")
      plan.layers[id] = node.inputs[0];
  }
}

// One huge bias, such as a mask's, would round all the others away.
bool SuitsOneRange(std::span<const float> values) {
  constexpr float kLeastLevels = 4;  // The median must get at least this many levels.
  std::vector<float> sizes;
  for (const float value : values) {
    if (value != 0) sizes.push_back(std::abs(value));
  }
  std::ranges::sort(sizes);
  return sizes.empty() || sizes[(sizes.size() - 1) / 2] * kMaxLevel >= sizes.back() * kLeastLevels;
}

NodeSpec ConstSpec(const std::string& name, const Tensor& value,
                   const std::vector<std::string>& controls) {
  return {name, "Const", {}, {{"value", value}}, controls};
}

absl::Status StoreInEightBits(const Node& node, int axis, NodeCopy& copy) {
  ASSIGN_OR_RETURN(const Tensor weights, node.Attr<Tensor>("value"));
  if (Statistics::Of(weights).nonfinite() > 0 ||
      (axis == kWhole && !SuitsOneRange(weights.values<float>()))) {
    return absl::OkStatus();
  }
  const Shape each = axis == kWhole ? Shape() : Shape{weights.dim(axis)};
  const int64_t inner = axis == kWhole ? 1 : Product(weights.shape(), axis + 1);
  ASSIGN_OR_RETURN(Tensor highs, Zeros(DType::kFloat, each));
  ASSIGN_OR_RETURN(Tensor lows, Tensor::Allocate(DType::kFloat, each));
  ASSIGN_OR_RETURN(Tensor levels, Tensor::Allocate(DType::kQint8, weights.shape()));
  const std::span<const float> values = weights.values<float>();
  const std::span<float> largest = highs.mutable_values<float>();
  const auto high_of = [&](size_t i) -> float& { return largest[i / inner % largest.size()]; };
  for (size_t i = 0; i < values.size(); ++i) high_of(i) = std::max(high_of(i), std::abs(values[i]));
  for (size_t i = 0; i < values.size(); ++i) {
    levels.mutable_values<int8_t>()[i] =
        static_cast<int8_t>(high_of(i) == 0 ? 0 : std::rint(values[i] / high_of(i) * kMaxLevel));
  }
  std::ranges::transform(largest, lows.mutable_values<float>().begin(), std::negate<>());
  copy.helpers = {ConstSpec(copy.name + "/levels", levels, copy.control_inputs),
                  ConstSpec(copy.name + "/low", lows, copy.control_inputs),
                  ConstSpec(copy.name + "/high", highs, copy.control_inputs)};
  for (const NodeSpec& helper : copy.helpers) copy.inputs.push_back(helper.name);
  copy.op = "Dequantize";
  copy.keeps_attrs = false;
  copy.attrs = {{"mode", "SCALED"}, {"narrow_range", true}, {"axis", int64_t{axis}}};
  return absl::OkStatus();
}

class Calibration final : public Listener {
 public:
  void OnTap(const TapEvent& tap) override { seen[std::string(tap.tag)].Merge(tap.statistics); }

  std::map<std::string, Statistics> seen;
};

absl::Status Calibrate(const std::shared_ptr<const Graph>& graph, StepSpec step,
                       const QuantizationPlan& plan, std::span<const std::vector<Tensor>> samples,
                       const std::string& model_directory, Calibration& calibration) {
  std::vector<Tap> taps;
  taps.reserve(plan.layers.size());
  for (const auto& [layer, input] : plan.layers)
    taps.push_back({TensorName(graph->nodes()[input.node].name, input.output)});
  ASSIGN_OR_RETURN(step, AddTaps(graph, step, taps));
  Session session(graph, ReadingOnly(model_directory));
  ASSIGN_OR_RETURN(const auto run, PrepareFilled(session, step));
  Listener* const listener = &calibration;
  for (size_t k = 0; k < samples.size(); ++k)
    RETURN_IF_ERROR(
        Within(absl::StrCat("sample ", k + 1), run->Run(samples[k], {&listener, 1}).status()));
  return absl::OkStatus();
}

// Layers that read one tensor share the node that rounds it.
void RoundInput(const Node& source, const Statistics& seen, std::set<std::string>& made,
                NodeCopy& copy) {
  const auto high = static_cast<float>(std::max(seen.max, -seen.min));
  if (seen.finite == 0 || seen.nonfinite() > 0 || !std::isnormal(high)) return;
  const bool is_signed = seen.min < 0;
  const std::string name =
      absl::StrCat(source.name, "/rounded_", SplitTensorName(copy.inputs[0]).second);
  const std::string input = std::exchange(copy.inputs[0], name);
  if (!made.insert(name).second) return;
  copy.helpers = {
      ConstSpec(name + "/low", Tensor::Scalar(is_signed ? -high : 0.0F), {}),
      ConstSpec(name + "/high", Tensor::Scalar(high), {}),
      {name,
       "QuantizeAndDequantizeV2",
       {input, name + "/low", name + "/high"},
       {{"signed_input", is_signed}, {"narrow_range", is_signed}, {"range_given", true}}}};
}

// Older exporters list every weight of an ONNX model as an input too, which would leave nothing to
// quantize. Those that the step feeds have become plain placeholders by now.
absl::StatusOr<Transformed> FreezeInitializers(const Transformed& part) {
  if (!part.graph->message().has_loose_names()) return part;
  const auto handler = [](const Node& node, NodeCopy& copy) {
    if (node.op != "PlaceholderWithDefault") return absl::OkStatus();
    copy.op = "Identity";
    copy.keeps_attrs = false;
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Transformed made, Transform(*part.graph, handler));
  return Continue(part, made.graph);
}

}  // namespace

absl::StatusOr<Transformed> Quantize(const std::shared_ptr<const Graph>& graph,
                                     const StepSpec& step,
                                     std::span<const std::vector<Tensor>> samples,
                                     const std::string& model_directory) {
  ASSIGN_OR_RETURN(Transformed part, Extract(graph, step));
  ASSIGN_OR_RETURN(part, FreezeInitializers(part));
  ASSIGN_OR_RETURN(const Transformed optimized,
                   Optimize(part.graph, MapStep(step, part), {.fuses = false}));
  const Transformed plain = Continue(part, optimized.graph);
  const std::vector<Node>& nodes = plain.graph->nodes();
  QuantizationPlan plan;
  std::set<const Function*> seen;
  Choose(*plain.graph, *plain.graph, std::identity(), 0, seen, plan);
  // In TensorFlow 1's loops and branches, the weights wait for a control input.
  std::erase_if(plan.layers, [&](const auto& entry) {
    return !nodes[nodes[entry.first].inputs[1].node].control_inputs.empty();
  });
  Calibration calibration;
  if (!samples.empty())
    RETURN_IF_ERROR(
        Calibrate(plain.graph, MapStep(step, plain), plan, samples, model_directory, calibration));
  std::set<std::string> rounded;
  const auto handler = [&](const Node& node, NodeCopy& copy) {
    const int id = static_cast<int>(&node - nodes.data());
    if (plan.layers.contains(id))
      RoundInput(nodes[node.inputs[0].node], calibration.seen[copy.inputs[0]], rounded, copy);
    return plan.constants.contains(id) ? StoreInEightBits(node, plan.constants[id], copy)
                                       : absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const Transformed made, Transform(*plain.graph, handler));
  return Continue(plain, made.graph);
}

}  // namespace graphtap
