#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "daemon/versions/version.h"

namespace graphtap {

struct CpuComparison {
  std::string difference;             // Names the first tensor that differs. Empty if none does.
  std::vector<std::string> warnings;  // Of steps that could not be compared to their end.
};

// Runs a trial, as runtime/device/trial.h has it, of each signature of a version that is on a GPU,
// and of its job's own step. The inputs are the job's feeds or the first warm-up request, and
// otherwise made up. It fails if it is cancelled, or if the GPU does.
absl::StatusOr<CpuComparison> CompareWithCpu(Version& version, const std::string& path,
                                             const std::atomic<bool>* cancelled);

}  // namespace graphtap
