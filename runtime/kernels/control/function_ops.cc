// Ops that run functions. plan/callees.h has checked that their arguments and results fit.

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/plan/step.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

using Tensors = absl::InlinedVector<Tensor, 16>;

Tensors TakeInputs(KernelContext& context, int first) {
  Tensors inputs;
  for (int i = first; i < context.input_count(); ++i) inputs.push_back(context.TakeInput(i));
  return inputs;
}

absl::Status SetOutputs(KernelContext& context, Tensors& outputs) {
  for (int i = 0; i < std::ssize(outputs); ++i) context.set_output(i, std::move(outputs[i]));
  return absl::OkStatus();
}

absl::Status Call(const Program& function, int first_input, KernelContext& context) {
  Tensors arguments = TakeInputs(context, first_input);
  Tensors results(context.node().outputs.size());
  RETURN_IF_ERROR(context.step().Call(function, arguments, Step::Arguments::kTake, results));
  return SetOutputs(context, results);
}

// As in Python: a scalar is true unless it is zero or "", and another tensor unless it is empty.
bool IsTrue(const Tensor& tensor) {
  bool is_true = tensor.size() > 0;
  if (tensor.rank() > 0) return is_true;
  Dispatch(kBoolType + kRealTypes + kStringType, tensor.dtype(),
           [&]<typename T>() { is_true = Widen(tensor.values<T>()[0]) != Widened<T>{}; });
  return is_true;
}

KernelOr CreateCall(const KernelSetup& setup) {
  return MakeKernel([function = setup.functions[0]](KernelContext& context) {
    return Call(*function, 0, context);
  });
}

KernelOr CreateIf(const KernelSetup& setup) {
  return MakeKernel(
      [then = setup.functions[0], otherwise = setup.functions[1]](KernelContext& context) {
        return Call(IsTrue(context.input(0)) ? *then : *otherwise, 1, context);
      });
}

KernelOr CreateCase(const KernelSetup& setup) {
  if (setup.functions.empty()) return InvalidArgument("there must be at least one branch");
  const std::vector branches(setup.functions.begin(), setup.functions.end());
  return MakeKernel([branches](KernelContext& context) {
    if (context.input(0).rank() != 0) return InvalidArgument("branch_index must be scalar");
    const auto index = static_cast<uint32_t>(context.input(0).values<int32_t>()[0]);
    return Call(index < branches.size() ? *branches[index] : *branches.back(), 1, context);
  });
}

KernelOr CreateWhile(const KernelSetup& setup) {
  return MakeKernel(
      [condition = setup.functions[0], body = setup.functions[1]](KernelContext& context) {
        Tensors values = TakeInputs(context, 0);
        for (Tensor goes_on;;) {
          RETURN_IF_ERROR(context.CheckNotStopped());
          RETURN_IF_ERROR(
              context.step().Call(*condition, values, Step::Arguments::kCopy, {&goes_on, 1}));
          if (!IsTrue(goes_on)) return SetOutputs(context, values);
          RETURN_IF_ERROR(context.step().Call(*body, values, Step::Arguments::kTake, values));
        }
      });
}

}  // namespace

void RegisterFunctionOps(Registry& registry) {
  // None of these ops is pure, whatever its name says, because that depends on its functions' ops.
  const auto add = [&](const char* prefix, const char* signature, const KernelFactory& factory) {
    registry.Add(StatefulOp(signature), factory);
    registry.Add(StatefulOp(absl::StrCat(prefix, signature)), factory);
  };
  add("Stateful",
      "PartitionedCall(args: Tin...) -> (output: Tout...); f: func, config='', config_proto='', "
      "executor_type=''",
      CreateCall);
  add("Stateless",
      "If(cond: Tcond, input: Tin...) -> (output: Tout...); then_branch: func, else_branch: func, "
      "output_shapes: shapes?",
      CreateIf);
  add("Stateless",
      "Case(branch_index: int32, input: Tin...) -> (output: Tout...); branches: funcs, "
      "output_shapes: shapes?",
      CreateCase);
  add("Stateless",
      "While(input: T...) -> (output: T...); cond: func, body: func, output_shapes: shapes?, "
      "parallel_iterations=10",
      CreateWhile);
}

}  // namespace graphtap
