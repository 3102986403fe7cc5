// TensorFlow 1's control flow. An output that a kernel leaves unset is dead, and the executor skips
// what reads it; plan/schedule.h finds the loops.

#include <absl/strings/str_replace.h>

#include "base/status.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/indices.h"

namespace graphtap {
namespace {

absl::Status ForwardInputs(KernelContext& context) {
  if (context.input_count() > 0) context.set_output(0, context.TakeInput(0));
  return absl::OkStatus();
}

absl::Status Switch(KernelContext& context) {
  RETURN_IF_ERROR(CheckRank(context.input(1), 0, "the predicate"));
  const bool is_true = context.input(1).values<bool>()[0];
  context.set_output(is_true ? 1 : 0, context.TakeInput(0));
  return absl::OkStatus();
}

absl::Status Merge(KernelContext& context) {
  int32_t live = 0;
  while (!context.input(live).has_value()) ++live;
  context.set_output(0, context.TakeInput(live));
  context.set_output(1, Tensor::Scalar(live));
  return absl::OkStatus();
}

}  // namespace

void RegisterFlowOps(Registry& registry) {
  // Each of these ops has a twin that carries a reference.
  using enum OpDef::Flow;
  const auto add = [&](const char* signature, OpDef::Flow flow,
                       absl::Status (*compute)(KernelContext&)) {
    const std::string twin =
        "Ref" + absl::StrReplaceAll(signature, {{": T", ": &T"}, {"N*T", "N*&T"}});
    registry.Add(PureOp(signature).ControlsFlow(flow), Stateless(compute));
    registry.Add(PureOp(twin).ControlsFlow(flow), Stateless(compute));
  };
  add("Switch(data: T, pred: bool) -> (output_false: T, output_true: T)", kSwitch, Switch);
  add("Merge(inputs: N*T) -> (output: T, value_index: int32)", kMerge, Merge);
  add("Enter(data: T) -> (output: T); frame_name: string, is_constant=false, "
      "parallel_iterations=10",
      kEnter, ForwardInputs);
  add("Exit(data: T) -> (output: T)", kExit, ForwardInputs);
  add("NextIteration(data: T) -> (output: T)", kNextIteration, ForwardInputs);
  registry.Add(PureOp("LoopCond(input: bool) -> (output: bool)"), Stateless(ForwardInputs));
  registry.Add(PureOp("ControlTrigger()").ControlsFlow(kTrigger), Stateless(ForwardInputs));
}

}  // namespace graphtap
