// Tells the passes what they need to know about float matrix products and convolutions.
#pragma once

#include "graphtap/runtime/registry.h"
#include "runtime/plan/body.h"

namespace graphtap {

// Returns true for floats, and for halves on a GPU. The CPU has no fused code for halves.
bool IsWorthFusing(DType dtype, Device device);

// Returns the op that does the same and then its `fused_ops`. Returns an empty value if `op` is no
// such layer, or cannot be touched.
absl::string_view FusedFormOf(const Operation& op, Device device = Device::kCpu);

// Returns whether the op's data_format has the channels last, or it has no data_format.
bool HasChannelsLast(const Operation& op);

// Returns whether `reader` could take over `op`: nothing else needs it to run.
bool IsReadOnlyBy(const Operation& op, int reader);

// Returns whether the op adds its two inputs, with a bias along the last axis.
bool IsSum(const Operation& op);

}  // namespace graphtap
