#include "runtime/kernels/post_ops.h"

#include "base/status.h"
#include "runtime/graph/origin.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/math/formula.h"
#include "runtime/kernels/math/unary.h"
#include "runtime/kernels/reshape.h"
#include "runtime/plan/step.h"

namespace graphtap {
namespace {

// Returns whether `part` lines up with the last sizes of `shape`, and so needs no broadcast but to
// repeat.
bool IsSuffix(const Shape& part, const Shape& shape) {
  if (part.size() > shape.size()) return false;
  const auto first = std::ranges::find_if(part, [](int64_t size) { return size != 1; });
  return std::equal(first, part.end(), shape.end() - (part.end() - first));
}

absl::Status CheckIsPerChannel(const Tensor& vector, const Tensor& value) {
  if (vector.rank() == 1 && value.rank() > 1 && vector.size() == value.dim(-1))
    return absl::OkStatus();
  return InvalidArgument("Must provide as many biases as the last dimension of the input tensor: ",
                         ShapeText(vector.shape()), " vs. ", ShapeText(value.shape()));
}

// Blames an error on the node that a stage came from. `place` counts back from the last stage.
absl::Status BlameStage(const KernelContext& context, int place, const absl::Status& error) {
  Node stage = context.node();
  const auto& names = AttrOrEmpty(*stage.message, kFusedNamesAttr).list().s();
  const auto& kinds = AttrOrEmpty(*stage.message, kFusedKindsAttr).list().s();
  if (place > std::min(names.size(), kinds.size())) return error;
  stage.origin = {names[names.size() - place], kinds[kinds.size() - place]};
  return context.step().RunLate(stage, [&] { return error; });
}

}  // namespace

FloatMap::Kind ActivationNamed(absl::string_view name) {
  using enum FloatMap::Kind;
  static const absl::flat_hash_map<absl::string_view, FloatMap::Kind> kKinds = {
      {"Relu", kRelu},
      {"Relu6", kRelu6},
      {"LeakyRelu", kLeakyRelu},
      {"Elu", kElu},
      {"Sigmoid", kSigmoid},
      {"Tanh", kTanh},
      {"Swish", kSwish},
      {"GeluExact", kGelu},
      {"GeluApproximate", kGeluTanh},
      {"HardSwish", kHardSwish}};
  const auto found = kKinds.find(name);
  return found == kKinds.end() ? kNone : found->second;
}

absl::StatusOr<PostOps> PostOps::Create(const Node& node, int own_inputs) {
  PostOps post_ops;
  if (!node.op_def->attrs.contains("fused_ops")) return post_ops;
  if (!IsOneOf(kFloatTypes, node.outputs[0].dtype)) return NoKernelFor(node.outputs[0].dtype);
  post_ops.epsilon_ = node.Get<float>("epsilon");
  int input = own_inputs;
  for (const std::string& name : node.Get<std::vector<std::string>>("fused_ops")) {
    const FloatMap activation{ActivationNamed(name), node.Get<float>("leakyrelu_alpha")};
    if (activation.kind != FloatMap::kNone) {
      post_ops.stages_.push_back({Kind::kActivation, 0, activation});
    } else if (name == "FusedBatchNorm") {
      post_ops.stages_.push_back({Kind::kBatchNorm, input});
      input += 4;
    } else if (name == kScaleAndShift) {
      post_ops.stages_.push_back({Kind::kScale, input});
      input += 2;
    } else if (name == "BiasAdd") {
      post_ops.stages_.push_back({Kind::kBias, input++});
    } else if (name == "Add") {
      post_ops.stages_.push_back({Kind::kAdd, input++});
    } else if (name == "Reshape") {
      post_ops.stages_.push_back({Kind::kReshape, input++});
    } else {
      return absl::UnimplementedError("Fusion is not implemented: " + name);
    }
  }
  if (input == std::ssize(node.inputs)) return post_ops;
  return InvalidArgument("the fused_ops take ", input - own_inputs,
                         " argument(s), and the node has ", std::ssize(node.inputs) - own_inputs);
}

absl::StatusOr<PostOps::Result> PostOps::Begin(const KernelContext& context, DType dtype,
                                               Shape shape) const {
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  const int64_t channels = shape.back();
  const auto is_vector = [&](const Tensor& tensor) {
    return tensor.dtype() == dtype && tensor.rank() == 1 && tensor.size() == channels;
  };
  Result result;
  Epilogue& epilogue = result.epilogue;
  for (const Stage& stage : stages_) {
    if (dtype != DType::kFloat || epilogue.activation.kind != FloatMap::kNone) break;
    const Tensor& argument = context.input(stage.input);
    const bool fits = argument.dtype() == dtype && IsSuffix(argument.shape(), shape);
    const bool adds =
        stage.kind == Kind::kAdd || (stage.kind == Kind::kBias && argument.rank() == 1 &&
                                     shape.size() > 1 && argument.size() == shape.back());
    if (stage.kind == Kind::kActivation) {
      epilogue.activation = stage.activation;
    } else if (stage.kind == Kind::kReshape) {
      const absl::StatusOr<Shape> reshaped = ResolveReshape(shape, argument);
      if (!reshaped.ok()) break;  // Finish() says so.
      shape = *reshaped;
    } else if (stage.kind == Kind::kScale && result.steps_done == 0 && is_vector(argument) &&
               is_vector(context.input(stage.input + 1))) {
      epilogue.scale = argument.values<float>().data();
      epilogue.bias = context.input(stage.input + 1).values<float>().data();
    } else if (adds && fits && argument.size() == channels && epilogue.bias == nullptr) {
      epilogue.bias = argument.values<float>().data();
    } else if (adds && fits && argument.size() == size && epilogue.residual == nullptr) {
      epilogue.residual = argument.values<float>().data();
      if (context.owns_input(stage.input)) result.tensor = argument;
    } else {
      break;
    }
    ++result.steps_done;
  }
  ASSIGN_OR_RETURN(result.tensor, result.tensor.has_value()
                                      ? result.tensor.Reshaped(std::move(shape))
                                      : Tensor::Allocate(dtype, std::move(shape)));
  return result;
}

absl::StatusOr<Tensor> PostOps::Apply(const Stage& stage, const KernelContext& context,
                                      Tensor value) const {
  const auto argument = [&](int index) -> const Tensor& {
    return context.input(stage.input + index);
  };
  switch (stage.kind) {
    case Kind::kReshape: {
      ASSIGN_OR_RETURN(Shape shape, ResolveReshape(value.shape(), argument(0)));
      return value.Reshaped(std::move(shape));
    }
    case Kind::kBias:
      RETURN_IF_ERROR(CheckIsPerChannel(argument(0), value));
      [[fallthrough]];
    case Kind::kAdd:
      return (Formula(value) + argument(0)).value();
    case Kind::kScale:
      for (int i = 0; i < 2; ++i) RETURN_IF_ERROR(CheckIsPerChannel(argument(i), value));
      return (Formula(value) * argument(0) + argument(1)).value();
    case Kind::kBatchNorm:
      for (int i = 0; i < 4; ++i) RETURN_IF_ERROR(CheckIsPerChannel(argument(i), value));
      return ((Formula(value) - argument(2)) *
                  ((Formula(argument(3)) + epsilon_).Rsqrt() * argument(0)) +
              argument(1))
          .value();
    case Kind::kActivation:
      ASSIGN_OR_RETURN(value, CastTo(value, DType::kFloat));
      MapTensor(stage.activation, value, value, context.step().threads());
  }
  return value;
}

absl::Status PostOps::Finish(KernelContext& context, Result result) const {
  for (size_t k = result.steps_done; k < stages_.size(); ++k) {
    absl::StatusOr<Tensor> value = Apply(stages_[k], context, std::move(result.tensor));
    if (!value.ok())
      return BlameStage(context, static_cast<int>(stages_.size() - k), value.status());
    result.tensor = *std::move(value);
  }
  return context.SetOutput(0, CastTo(result.tensor, context.node().outputs[0].dtype));
}

}  // namespace graphtap
