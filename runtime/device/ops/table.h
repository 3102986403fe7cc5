// The ops that have a device kernel.
#pragma once

#include "runtime/device/ops/launch.h"

namespace graphtap::gpu {

// A device kernel runs in an OpScope. Its inputs that fit a device are there, and none of them is
// empty.
using Compute = std::function<absl::Status(KernelContext&)>;

struct DeviceOp {
  // This is called at load, in an OpScope, once the CPU's kernel has accepted the attributes. If
  // this is null the CPU's kernel itself will do, because it only moves elements; see
  // DeviceStorage.
  std::function<absl::StatusOr<Compute>(const KernelSetup&)> create;

  // This is asked whether the kernel suits a node whose outputs fit a device. If it is null, every
  // node suits.
  bool (*accepts)(const Node&) = nullptr;

  bool uses_library = false;
};

using DeviceOps = std::map<std::string, DeviceOp, std::less<>>;

const DeviceOps& AllDeviceOps();

// Returns the entry for a kernel that needs no attributes.
DeviceOp Plain(Compute compute, bool (*accepts)(const Node&) = nullptr);

// Returns whether the node's data_format has the channels last, or it has no data_format.
bool IsChannelsLast(const Node& node);

// Returns the activation that `fused_ops` knows by that name, or kIdentity.
Function ActivationFunction(absl::string_view name);

void AddArrayOps(DeviceOps& ops);
void AddElementwiseOps(DeviceOps& ops);
void AddMatrixOps(DeviceOps& ops);
void AddRowOps(DeviceOps& ops);
void AddStateOps(DeviceOps& ops);
void AddWindowOps(DeviceOps& ops);

}  // namespace graphtap::gpu
