#pragma once

#include "graphtap/runtime/taps.h"

namespace graphtap {

// Much quicker than Statistics::Of, for a tensor on the host.
bool IsAllFinite(const Tensor& tensor, int threads);

}  // namespace graphtap
