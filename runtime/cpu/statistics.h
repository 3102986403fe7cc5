#pragma once

#include "graphtap/runtime/taps.h"

namespace graphtap {

// Returns whether a tensor on the host has no NaN or infinity. It is much quicker than
// Statistics::Of().
bool IsAllFinite(const Tensor& tensor, int threads);

}  // namespace graphtap
