// Variables and optimizers. They run with the context's VariableLease held.

#include "runtime/device/ops/table.h"

namespace graphtap::gpu {
namespace {

absl::Status ReadVariable(KernelContext& context) {
  const Node& node = context.node();
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
  return context.SetOutput(
      0, DeviceContext::Current().variables().Read(*variable, node.outputs[0].dtype, node));
}

absl::StatusOr<Tensor> Updatable(const KernelContext& context, int input, const Tensor& like) {
  ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(input));
  ASSIGN_OR_RETURN(Tensor value, DeviceContext::Current().variables().ValueForUpdate(
                                     *variable, like.dtype(), context.node()));
  if (value.shape() != like.shape()) return Decline();
  return value;
}

absl::Status ForwardVariable(KernelContext& context) {
  if (!context.node().outputs.empty()) context.Forward(0, 0);
  return absl::OkStatus();
}

// Returns whether the variable has that shape, or has no value yet.
bool AdmitsShape(Variable& variable, const Shape& shape) {
  const MutexLock lock(variable.mutex);
  const Tensor& old = variable.value.has_value() ? variable.value : variable.device_value;
  return !old.has_value() || old.shape() == shape;
}

absl::StatusOr<Compute> CreateAssign(const KernelSetup& setup) {
  return [validate_shape = setup.node.Get<bool>("validate_shape")](KernelContext& context) {
    ASSIGN_OR_RETURN(Variable* const variable, context.input_object<Variable>(0));
    const Tensor& value = context.input(1);
    if (variable->dtype != value.dtype() ||
        (validate_shape && !AdmitsShape(*variable, value.shape()))) {
      return Decline();
    }
    DeviceContext::Current().variables().Assign(*variable, value);
    return ForwardVariable(context);
  };
}

DeviceOp Accumulating(Function function) {
  return Plain([function](KernelContext& context) {
    ASSIGN_OR_RETURN(const Tensor value, Updatable(context, 0, context.input(1)));
    MapInto({function}, {value, context.input(1)}, value);
    return ForwardVariable(context);
  });
}

struct Optimizer {
  const char* name;
  Update::Rule rule;
  int variables;
  int gradient;  // Its place among the inputs. The others are scalars.
  const char* option;
};

absl::Status Optimize(const Optimizer& optimizer, bool option, KernelContext& context) {
  const Tensor& gradient = context.input(optimizer.gradient);
  Update update{optimizer.rule, option, ArrayOf(gradient).type, Narrow(gradient.size())};
  for (int i = 0; i < context.input_count(); ++i) {
    if (i < optimizer.variables) {
      ASSIGN_OR_RETURN(const Tensor value, Updatable(context, i, gradient));
      update.operands[i] = AddressOf(value);
    } else {
      if (i != optimizer.gradient && context.input(i).rank() != 0) return Decline();
      update.operands[i] = AddressOf(context.input(i));
    }
  }
  Launch(update);
  return ForwardVariable(context);
}

}  // namespace

void AddStateOps(DeviceOps& ops) {
  ops["ReadVariableOp"] = Plain(ReadVariable);
  ops["Assign"] = ops["AssignVariableOp"] = {CreateAssign};
  ops["AssignAdd"] = ops["AssignAddVariableOp"] = Accumulating(Function::kAdd);
  ops["AssignSub"] = ops["AssignSubVariableOp"] = Accumulating(Function::kSub);
  using enum Update::Rule;
  for (const Optimizer& optimizer : {
           Optimizer{"GradientDescent", kDescent, 1, 2, nullptr},
           {"Momentum", kMomentum, 2, 3, "use_nesterov"},
           {"KerasMomentum", kKerasMomentum, 2, 3, "use_nesterov"},
           {"Adam", kAdam, 3, 9, "use_nesterov"},
           {"Adagrad", kAdagrad, 2, 3, "update_slots"},
           {"AdagradV2", kAdagrad, 2, 4, "update_slots"},
           {"RMSProp", kRmsProp, 3, 7, nullptr},
       }) {
    const DeviceOp op{[optimizer](const KernelSetup& setup) -> Compute {
      const bool option = optimizer.option != nullptr && setup.node.Get<bool>(optimizer.option);
      return [=](KernelContext& context) { return Optimize(optimizer, option, context); };
    }};
    ops[absl::StrCat("ResourceApply", optimizer.name)] = op;
    if (optimizer.rule != kKerasMomentum) ops[absl::StrCat("Apply", optimizer.name)] = op;
  }
}

}  // namespace graphtap::gpu
