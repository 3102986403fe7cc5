#pragma once

#include "runtime/device/device_session.h"
#include "runtime/plan/body.h"

namespace graphtap::gpu {

// Makes the kernel for an op that Place has seen. `setup.constants` may be on the device.
KernelOr MakePlacedKernel(const Operation& op, const KernelSetup& setup, const Registry& registry,
                          DeviceSession& device);

}  // namespace graphtap::gpu
