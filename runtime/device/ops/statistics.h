// Reductions for taps and for check_numerics. Both need an OpScope, and what they give has its
// values after the next Synchronize.
#pragma once

#include "graphtap/runtime/taps.h"
#include "runtime/device/device_context.h"

namespace graphtap::gpu {

using PendingStatistics = std::function<Statistics()>;

// `tensor` is on the device, and only a few numbers leave it.
absl::StatusOr<PendingStatistics> FetchStatistics(const Tensor& tensor, const Node& node);

// A bool. `tensor` is on the device, and not empty.
absl::StatusOr<Tensor> FetchIsAllFinite(const Tensor& tensor, const Node& node);

}  // namespace graphtap::gpu
