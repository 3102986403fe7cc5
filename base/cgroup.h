#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace graphtap {

// The limits that a container, or a systemd unit, puts on this process. Nothing means no limit.
struct CgroupLimits {
  std::optional<int> cores;  // The CPU quota, rounded up to whole cores.
  std::optional<uint64_t> memory_bytes;
};

// Returns the tightest limits of this process's control groups and their parents, in cgroup v1 or
// v2. The kernel's files are looked for under `root`.
CgroupLimits ReadCgroupLimits(const std::string& root);

// The limits as they were when this was first called.
const CgroupLimits& OwnCgroupLimits();

}  // namespace graphtap
