#pragma once

#include <sched.h>

namespace graphtap {

// Those that this process may use. hardware_concurrency() ignores taskset and a container's cpuset.
inline int CountCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

}  // namespace graphtap
