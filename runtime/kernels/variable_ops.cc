// Reference variables. A step that has read a value keeps it: an update copies a shared tensor.

#include "base/status.h"
#include "runtime/kernels/binary.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/scalar_math.h"

namespace graphtap {
namespace {

KernelOr CreateVariable(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const std::string container, setup.node.Attr<std::string>("container"));
  ASSIGN_OR_RETURN(std::string name, setup.node.Attr<std::string>("shared_name"));
  if (name.empty()) name = std::string(setup.node.name);
  const DType dtype = setup.node.outputs[0].dtype;
  const auto [entry, is_new] = setup.variables.try_emplace(absl::StrCat(container, "/", name));
  Variable& variable = entry->second;
  if (is_new) {
    variable.name = name;
    variable.dtype = dtype;
  } else if (variable.dtype != dtype) {
    return InvalidArgument("the shared variable '", name, "' is ", DTypeName(variable.dtype),
                           ", not ", DTypeName(dtype));
  }
  return MakeKernel([&variable](KernelContext& context) {
    context.set_output(0, variable);
    return absl::OkStatus();
  });
}

KernelOr CreateAssign(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const bool validate_shape, setup.node.Attr<bool>("validate_shape"));
  return MakeKernel([validate_shape](KernelContext& context) {
    Variable& variable = context.input_variable(0);
    const Tensor& value = context.input(1);
    const std::lock_guard lock(variable.mutex);
    const bool is_set = variable.value.dtype() != DType::kInvalid;
    if (validate_shape && is_set && variable.value.shape() != value.shape()) {
      return InvalidArgument("Assign requires shapes of both tensors to match. lhs shape= ",
                             ShapeText(variable.value.shape()),
                             " rhs shape= ", ShapeText(value.shape()));
    }
    variable.value = value;
    context.set_output(0, variable);
    return absl::OkStatus();
  });
}

absl::Status Update(BinaryLoop loop, KernelContext& context) {
  Variable& variable = context.input_variable(0);
  const Tensor& update = context.input(1);
  const std::lock_guard lock(variable.mutex);
  if (variable.value.dtype() == DType::kInvalid) {
    return absl::FailedPreconditionError("Attempting to use uninitialized value " + variable.name);
  }
  if (variable.value.shape() != update.shape()) {
    return InvalidArgument("Parameters and update must be the same size");
  }
  const bool must_copy = variable.value.is_shared();
  const Tensor old = variable.value;
  if (must_copy) {
    ASSIGN_OR_RETURN(variable.value, Tensor::Allocate(old.dtype(), old.shape()));
  }
  RunBinaryLoop(loop, old, update, variable.value);
  context.set_output(0, variable);
  return absl::OkStatus();
}

template <typename Op>
KernelOr CreateUpdate(const KernelSetup& setup) {
  ASSIGN_OR_RETURN(const BinaryLoop loop,
                   ChooseBinaryLoop<Op>(kNumberTypes, setup.node.input_dtypes[0]));
  return MakeKernel([loop](KernelContext& context) { return Update(loop, context); });
}

OpDef Assignment(const char* name) {
  return OpDef(name)
      .Input("ref", RefTo("T"))
      .Input("value", "T")
      .Output("output_ref", RefTo("T"))
      .Attr("use_locking", false);
}

}  // namespace

void RegisterVariableOps(Registry& registry) {
  registry.Add(OpDef("VariableV2")
                   .Output("ref", RefTo("dtype"))
                   .RequiredAttr<PartialShape>("shape")
                   .Attr("container", std::string())
                   .Attr("shared_name", std::string()),
               CreateVariable);
  registry.Add(Assignment("Assign").Attr("use_locking", true).Attr("validate_shape", true),
               CreateAssign);
  registry.Add(Assignment("AssignAdd"), CreateUpdate<Add>);
  registry.Add(Assignment("AssignSub"), CreateUpdate<Subtract>);
}

}  // namespace graphtap
