#pragma once

#include <algorithm>

#include "base/cgroup.h"

namespace graphtap {

// Lowers a default to a share of a container's memory. Past that memory the kernel kills the
// daemon, while past a limit of our own only one request or step fails.
inline uint64_t FitToMemoryLimit(uint64_t bytes, uint64_t divisor) {
  return std::min(bytes, OwnCgroupLimits().memory_bytes.value_or(UINT64_MAX) / divisor);
}

}  // namespace graphtap
