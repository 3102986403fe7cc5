#include "runtime/device/host_call.h"

#include "base/status.h"
#include "runtime/device/device_context.h"

namespace graphtap::gpu {

std::vector<Tensor> InputsOf(const KernelContext& context) {
  std::vector<Tensor> inputs(context.input_count());
  for (int i = 0; i < context.input_count(); ++i) inputs[i] = context.input(i);
  return inputs;
}

absl::StatusOr<std::vector<Tensor>> CallKernel(const Kernel& kernel, const Node& node,
                                               std::vector<Tensor> inputs, Step& step) {
  std::vector<InputSlot> slots(inputs.size());
  for (int i = 0; i < std::ssize(slots); ++i) slots[i].slot = i;
  std::vector<Tensor> outputs(node.outputs.size());
  KernelContext context(node, inputs.data(), slots, outputs.data(), step);
  RETURN_IF_ERROR(kernel.Compute(context));
  return outputs;
}

absl::StatusOr<std::vector<Tensor>> CallOnHost(const Kernel& kernel, const Node& node,
                                               std::vector<Tensor> inputs, Step& step) {
  if (std::ranges::any_of(inputs, &Tensor::on_device)) {
    for (Tensor& input : inputs) {
      ASSIGN_OR_RETURN(input, DeviceContext::Of(step).Fetch(input, &node));
    }
    RETURN_IF_ERROR(DeviceContext::Of(step).Synchronize());
  }
  return CallKernel(kernel, node, std::move(inputs), step);
}

}  // namespace graphtap::gpu
