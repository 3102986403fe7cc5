// Reductions for taps and for check_numerics. Both need an OpScope, and what they give has its
// values after the next Synchronize.
#pragma once

#include "graphtap/runtime/taps.h"
#include "runtime/device/device_context.h"

namespace graphtap::gpu {

using PendingStatistics = std::function<Statistics()>;

// Starts measuring a tensor on the device. Only a few numbers are copied to the host.
absl::StatusOr<PendingStatistics> FetchStatistics(const Tensor& tensor, const Node& node);

// Returns a bool scalar that will say whether all elements are finite. `tensor` must be on the
// device, and not empty.
absl::StatusOr<Tensor> FetchIsAllFinite(const Tensor& tensor, const Node& node);

}  // namespace graphtap::gpu
