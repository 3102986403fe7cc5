// What the passes need to know about float matrix products and convolutions.
#pragma once

#include "graphtap/runtime/registry.h"
#include "runtime/plan/body.h"

namespace graphtap {

// Floats are, and halves on a GPU. The CPU has no fused code for those.
bool IsWorthFusing(DType dtype, Device device);

// The op that does the same and then its `fused_ops`. Empty if `op` is no such layer, or cannot
// be touched.
absl::string_view FusedFormOf(const Operation& op, Device device = Device::kCpu);

// True too of an op that has no data_format.
bool HasChannelsLast(const Operation& op);

// Whether `reader` could take over `op`: nothing else needs it to run.
bool IsReadOnlyBy(const Operation& op, int reader);

// Whether the op adds its two inputs, with a bias along the last axis.
bool IsSum(const Operation& op);

}  // namespace graphtap
