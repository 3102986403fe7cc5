// Calls a CPU kernel with other tensors than those in its step's slots.
#pragma once

#include "runtime/plan/step.h"

namespace graphtap::gpu {

std::vector<Tensor> InputsOf(const KernelContext& context);

// Runs the kernel on `inputs`, and returns its outputs.
absl::StatusOr<std::vector<Tensor>> CallKernel(const Kernel& kernel, const Node& node,
                                               std::vector<Tensor> inputs, Step& step);

// Does the same as CallKernel(), after it has downloaded the inputs that are on the device.
absl::StatusOr<std::vector<Tensor>> CallOnHost(const Kernel& kernel, const Node& node,
                                               std::vector<Tensor> inputs, Step& step);

}  // namespace graphtap::gpu
