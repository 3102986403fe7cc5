#pragma once

#include "daemon/config.h"

namespace graphtap {

// Loads every job's model, and touches no run.
absl::Status CheckJobs(const Config& config);

// Runs the jobs until all have finished, or until SIGTERM or SIGINT.
absl::Status RunDaemon(const Config& config);

}  // namespace graphtap
