#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "daemon/versions/version.h"

namespace graphtap {

struct CpuComparison {
  std::string difference;             // Names the first tensor that differs. Empty if none does.
  std::vector<std::string> warnings;  // These name steps that were compared only in part.
};

// Compares a version that is on a GPU with the CPU, by a trial (see gpu::Trial) of each signature
// and of the job's own step. The inputs are the job's feeds or the first warm-up request, and
// otherwise made up. It fails if it is cancelled, or if the GPU does.
absl::StatusOr<CpuComparison> CompareWithCpu(Version& version, const std::atomic<bool>* cancelled);

}  // namespace graphtap
