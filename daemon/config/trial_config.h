#pragma once

#include "daemon/config/job_config.h"

namespace graphtap {

// Reads a job's keys for a shadow and a canary. Call it once the others have been read.
absl::Status ReadTrials(ConfigTable& table, const std::string& state_directory, JobConfig& job);

}  // namespace graphtap
