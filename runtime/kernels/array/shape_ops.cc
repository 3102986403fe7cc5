// Ops that supply tensors, pass them on, or look only at their shapes.

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/reshape.h"

namespace graphtap {
namespace {

KernelOr CreateConst(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const Tensor value, setup.node.Attr<Tensor>("value"));
  if (value.dtype() != setup.node.outputs[0].dtype) {
    return InvalidArgument("Type mismatch between value (", DTypeName(value.dtype()),
                           ") and dtype (", DTypeName(setup.node.outputs[0].dtype), ")");
  }
  return ConstantKernel(value);
}

// A plan asks for this kernel only if the placeholder is needed and not fed.
KernelOr RefusePlaceholder(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const PartialShape shape, setup.node.Attr<PartialShape>("shape"));
  const bool has_dims = shape.dims && !shape.dims->empty();
  return InvalidArgument("You must feed a value for placeholder tensor '", setup.node.name,
                         "' with dtype ", DTypeName(setup.node.outputs[0].dtype),
                         has_dims ? " and shape " + shape.ToString() : "");
}

absl::Status Identity(KernelContext& context) {
  for (int i = 0; i < context.input_count(); ++i) context.Forward(i, i);
  return absl::OkStatus();
}

absl::Status Shapes(KernelContext& context) {
  for (int i = 0; i < context.input_count(); ++i) {
    RETURN_IF_ERROR(SetIndices(context, i, {context.input(i).rank()}, context.input(i).shape()));
  }
  return absl::OkStatus();
}

absl::Status Size(KernelContext& context) {
  return SetIndices(context, 0, {}, Shape{context.input(0).size()});
}

absl::Status Rank(KernelContext& context) {
  return SetIndices(context, 0, {}, Shape{context.input(0).rank()});
}

absl::Status Reshape(KernelContext& context) {
  ASSIGN_OR_RETURN(Shape shape, ResolveReshape(context.input(0).shape(), context.input(1)));
  return context.SetOutput(0, context.input(0).Reshaped(std::move(shape)));
}

}  // namespace

void RegisterShapeOps(Registry& registry) {
  registry.Add(PureOp("Const() -> (output: dtype); value: tensor"), CreateConst);
  registry.Add(PureOp("Placeholder() -> (output: dtype); shape: shape?"), RefusePlaceholder);
  registry.Add(PureOp("PlaceholderWithDefault(input: dtype) -> (output: dtype); shape: shape")
                   .ForwardsInputs(),
               Stateless(Identity));
  for (const char* const name : {"Identity", "Snapshot", "StopGradient"}) {
    registry.Add(
        PureOp(absl::StrCat(name, "(input: T) -> (output: T)")).ForwardsInputs().Elementwise(),
        Stateless(Identity));
  }
  registry.Add(PureOp("PreventGradient(input: T) -> (output: T); message=''").ForwardsInputs(),
               Stateless(Identity));
  registry.Add(StatefulOp("RefIdentity(input: &T) -> (output: &T)").ChangesNothing(),
               Stateless(Identity));
  registry.Add(PureOp("IdentityN(input: T...) -> (output: T...)").ForwardsInputs(),
               Stateless(Identity));
  registry.Add(PureOp("NoOp()").ForwardsInputs(), Stateless(Identity));
  registry.Add(PureOp("Shape(input: T) -> (output: out_type); out_type=int32").IgnoresElements(),
               Stateless(Shapes));
  registry.Add(
      PureOp("ShapeN(input: N*T) -> (output: N*out_type); out_type=int32").IgnoresElements(),
      Stateless(Shapes));
  registry.Add(PureOp("Size(input: T) -> (output: out_type); out_type=int32").IgnoresElements(),
               Stateless(Size));
  registry.Add(PureOp("Rank(input: T) -> (output: int32)").IgnoresElements(), Stateless(Rank));
  registry.Add(PureOp("Reshape(tensor: T, shape: Tshape) -> (output: T); Tshape=int32")
                   .IgnoresElements()
                   .OnlyMovesElements(),
               Stateless(Reshape));
}

}  // namespace graphtap
