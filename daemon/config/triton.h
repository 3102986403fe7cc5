// Triton's model repository, which is a directory of NAME/VERSION/FILE and NAME/config.pbtxt.
#pragma once

#include "daemon/config/job_config.h"

namespace graphtap {

bool HasTritonConfig(const std::string& model_directory);

// Reads the config.pbtxt of the job's model, if it has one, and sets what that says.
absl::Status ApplyTritonConfig(JobConfig& job, ServingConfig& serving);

// Returns the names of the models in a local directory or a bucket, in order.
absl::StatusOr<std::vector<std::string>> ListRepository(const std::string& path);

}  // namespace graphtap
