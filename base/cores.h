#pragma once

#include <sched.h>

namespace graphtap {

// Counts the cores that this process may use. std::thread::hardware_concurrency() would not do,
// because it ignores taskset and a container's cpuset.
inline int CountCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

}  // namespace graphtap
