#pragma once

#include <sched.h>

#include <algorithm>

#include "base/cgroup.h"

namespace graphtap {

// Counts the cores that this process may use. std::thread::hardware_concurrency() would not do,
// because it ignores taskset, and a container's cpuset and CPU quota.
inline int CountCores() {
  cpu_set_t cores;
  const int allowed =
      sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
  return std::min(allowed, OwnCgroupLimits().cores.value_or(allowed));
}

}  // namespace graphtap
