// Reading and assigning variables. The reference and resource forms of an op share a kernel.

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/scalar_math.h"

namespace graphtap {
namespace {

KernelOr CreateVariable(const KernelSetup& setup) {
  const auto dtype = setup.node.Get<DType>("dtype");
  const std::string name = SharedName(setup.node);
  const auto variable = setup.resources.FindOrCreate<Variable>(name, name, dtype);
  RETURN_IF_ERROR(variable->CheckDType(dtype));
  return ConstantKernel(Tensor::Scalar<Handle>(variable));
}

absl::Status Read(KernelContext& context) {
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  return context.SetOutput(0, variable->Read(context.node().outputs[0].dtype));
}

absl::Status IsInitialized(KernelContext& context) {
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  context.set_output(0, Tensor::Scalar(variable->Read(variable->dtype).ok()));
  return absl::OkStatus();
}

absl::Status VariableShape(KernelContext& context) {
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  ASSIGN_OR_RETURN(const Tensor value, variable->Read(variable->dtype));
  return SetIndices(context, 0, {value.rank()}, value.shape());
}

absl::Status ForwardReference(KernelContext& context) {
  if (!context.node().outputs.empty()) context.Forward(0, 0);
  return absl::OkStatus();
}

KernelOr CreateAssign(const KernelSetup& setup) {
  // A variable of handles could hold itself, and would never be freed.
  if (setup.node.input_dtypes[1] == DType::kResource) return NoKernelFor(DType::kResource);
  return MakeKernel([validate_shape =
                         setup.node.Get<bool>("validate_shape")](KernelContext& context) {
    ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
    const Tensor& value = context.input(1);
    RETURN_IF_ERROR(variable->CheckDType(value.dtype()));
    const MutexLock lock(variable->mutex);
    if (validate_shape && variable->value.has_value() && variable->value.shape() != value.shape()) {
      return InvalidArgument("Assign requires shapes of both tensors to match. lhs shape= ",
                             ShapeText(variable->value.shape()),
                             " rhs shape= ", ShapeText(value.shape()));
    }
    variable->value = value;
    return ForwardReference(context);
  });
}

absl::Status Update(BinaryLoop loop, KernelContext& context) {
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  const Tensor& update = context.input(1);
  const MutexLock lock(variable->mutex);
  ASSIGN_OR_RETURN(Tensor* const value, variable->ValueForUpdate(update.dtype()));
  if (value->shape() != update.shape()) {
    return InvalidArgument("Parameters and update must be the same size: ",
                           ShapeText(value->shape()), " and ", ShapeText(update.shape()));
  }
  RunBinaryLoop(loop, *value, update, *value);
  return ForwardReference(context);
}

template <typename Op>
KernelOr CreateUpdate(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const BinaryLoop loop,
                   ChooseBinaryLoop<Op>(kNumberTypes, setup.node.input_dtypes[1]));
  return MakeKernel([loop](KernelContext& context) { return Update(loop, context); });
}

}  // namespace

void RegisterVariableOps(Registry& registry) {
  for (const char* const name : {"Variable", "VariableV2"}) {
    registry.Add(PureOp(absl::StrCat(
                     name, "() -> (ref: &dtype); shape: shape, container='', shared_name=''")),
                 CreateVariable);
  }
  registry.Add(
      PureOp("VarHandleOp() -> (resource: resource); dtype: type, shape: shape, container='', "
             "shared_name='', debug_name='', allowed_devices: strings?"),
      CreateVariable);

  const auto reading = [&](const char* signature, absl::Status (*compute)(KernelContext&)) {
    registry.Add(StatefulOp(signature).ChangesNothing(), Stateless(compute));
  };
  reading("ReadVariableOp(resource: resource) -> (value: dtype)", Read);
  reading("VarIsInitializedOp(resource: resource) -> (is_initialized: bool)", IsInitialized);
  reading("IsVariableInitialized(ref: &dtype) -> (is_initialized: bool)", IsInitialized);
  reading("VariableShape(input: resource) -> (output: out_type); out_type=int32", VariableShape);
  reading("DisableCopyOnRead(resource: resource)", ForwardReference);

  const auto writing = [&](const char* signature, const KernelFactory& factory) {
    registry.Add(StatefulOp(signature).WritesVariables(), factory);
  };
  registry.Add(
      StatefulOp(
          "Assign(ref: &T, value: T) -> (output_ref: &T); validate_shape=true, use_locking=true")
          .WritesVariables()
          .OnlyMovesElements(),
      CreateAssign);
  writing("AssignAdd(ref: &T, value: T) -> (output_ref: &T); use_locking=false", CreateUpdate<Add>);
  writing("AssignSub(ref: &T, value: T) -> (output_ref: &T); use_locking=false",
          CreateUpdate<Subtract>);
  registry.Add(
      StatefulOp("AssignVariableOp(resource: resource, value: dtype); validate_shape=false")
          .WritesVariables()
          .OnlyMovesElements(),
      CreateAssign);
  writing("AssignAddVariableOp(resource: resource, value: dtype)", CreateUpdate<Add>);
  writing("AssignSubVariableOp(resource: resource, value: dtype)", CreateUpdate<Subtract>);
}

}  // namespace graphtap
