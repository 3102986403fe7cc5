#include "runtime/onnx/ports.h"

#include "base/status.h"
#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

using Kind = ValueType::Kind;

// An optional input that is not fed has this default, an empty tensor that nobody would send.
constexpr int kRankOfAbsentInput = 11;

Sym NoElements(Builder& b, DType dtype, int rank) {
  const absl::StatusOr<Tensor> value = Tensor::Allocate(dtype, Shape(rank, 0));
  return value.ok() ? b.Const(*value) : b.Fail(value.status());
}

// A sequence is given as its tensors, stacked along a new first axis.
Sym FromPort(const Sym& tensor, const ValueType& type) {
  if (type.kind != Kind::kSequence) return tensor.Typed(type);
  return tensor.To("TensorListFromTensor", {tensor.builder->Const(Tensor::Scalar(-1))}).Typed(type);
}

// Its readers may rely on its shape, which a feed must have, but not on its value.
Sym WithDefault(const Sym& stored, PartialShape shape) {
  if (!shape.dims) shape.dims = Shape(std::max(stored.rank, 0), -1);
  if (stored.KnownSizes() && !shape.Admits(*stored.KnownSizes())) shape.dims = stored.KnownSizes();
  return stored.To("PlaceholderWithDefault", {}, {{"shape", shape}})
      .WithRank(stored.rank)
      .Typed(stored.type());
}

}  // namespace

Sym AddInput(Builder& b, const proto::onnx::ValueInfo& input, const std::string& name,
             const Sym& stored, Signature& signature) {
  const auto declare = [&](auto& inputs, const Sym& port, const std::string& suffix = "") {
    const std::string key = input.name() + suffix;
    const std::string own = suffix.empty() ? name : b.Claim(key);
    b.set_provenance({own, "input"});
    inputs[key] = {own, port.dtype, {port.KnownSizes()}};
    return b.Name(port, own, key, /*is_first=*/true);
  };
  b.set_provenance({name, "input"});
  if (stored)
    return declare(signature.optional_inputs, WithDefault(stored, ReadShape(input.type())));
  const absl::StatusOr<ValueType> type = ReadType(input.type());
  if (!type.ok()) return b.Fail(Within("input '" + input.name() + "'", type.status()));
  if (type->kind == Kind::kMap) {
    const Sym keys =
        declare(signature.inputs, b.Placeholder(type->key_dtype, {Shape{-1}}), ".keys");
    const Sym values =
        declare(signature.inputs, b.Placeholder(type->dtype, {Shape{-1}}), ".values");
    return b.Op("OptionalFromValue", {keys, values}).Typed(*type);
  }
  if (type->kind != Kind::kOptional)
    return FromPort(declare(signature.inputs, b.Placeholder(type->dtype, ReadShape(input.type()))),
                    *type);
  const ValueType& element = *type->element;
  if (element.kind != Kind::kTensor && element.kind != Kind::kSequence)
    return b.Fail(absl::UnimplementedError("input '" + input.name() +
                                           "' is an optional of other than tensors"));
  const Sym port = declare(signature.optional_inputs,
                           NoElements(b, element.dtype, kRankOfAbsentInput)
                               .To("PlaceholderWithDefault", {}, {{"shape", PartialShape()}}));
  const Sym rank = port.To("Rank");
  return b
      .If(
          rank.To("Equal", {rank.Like(kRankOfAbsentInput)}),
          [&] { return Syms{b.Op("OptionalNone", {})}; },
          [&] { return Syms{Wrapped(FromPort(port, element))}; })[0]
      .Typed(*type);
}

Sym ToPort(const Sym& value) {
  const ValueType type = value.type();
  Builder& b = *value.builder;
  if (type.kind == Kind::kSequence) return StackList(value, type.dtype);
  if (type.kind == Kind::kMap) return EntriesOf(value)[1];
  if (type.kind != Kind::kOptional) return value;
  DType dtype = DType::kFloat;
  const auto inner = [&] {
    const Sym port = ToPort(Unwrapped(value));
    dtype = port.dtype;
    return Syms{port};
  };
  return b.If(value.To("OptionalHasValue"), inner,
              [&] { return Syms{NoElements(b, dtype, 1)}; })[0];
}

SignatureTensor DescribeOutput(const proto::onnx::ValueInfo& output, const std::string& name,
                               const ValueType& type) {
  const ValueType* innermost = &type;
  while (innermost->element != nullptr) innermost = innermost->element.get();
  SignatureTensor port{name, innermost->dtype, ReadShape(output.type()), type.labels};
  if (type.kind == Kind::kLabelledRows) port.shape = {Shape{-1, std::ssize(type.labels)}};
  return port;
}

void FreeLabelCounts(const proto::onnx::Graph& graph, Signature& signature) {
  const auto has_any_rows = [](const auto& input) {
    const std::optional<Shape>& dims = input.second.shape.dims;
    return dims && !dims->empty() && dims->front() == -1;
  };
  if (std::ranges::count(graph.node(), "TreeEnsembleClassifier", &proto::onnx::Node::op_type) ==
          0 ||
      !std::ranges::all_of(signature.inputs, has_any_rows))
    return;
  for (auto& [key, output] : signature.outputs) {
    if (key == "label" && output.shape.dims == Shape{1}) output.shape.dims = Shape{-1};
  }
}

}  // namespace graphtap::onnx
