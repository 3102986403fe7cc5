#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/model.h"
#include "graphtap/writer/options.h"
#include "graphtap/writer/retention.h"

namespace graphtap {

struct JobConfig {
  std::string name;
  std::string where;  // "FILE:LINE", for errors.
  ModelSpec model;
  std::optional<absl::Duration> every;
  std::optional<int64_t> steps;
  bool stop_on_error = false;
};

// docs/config.md describes each key. Relative paths have been resolved.
struct Config {
  std::string logdir;
  WriterOptions writer;
  RetentionOptions retention;
  std::vector<JobConfig> jobs;
};

// An error names the file, the line and the key.
absl::StatusOr<Config> LoadConfig(const std::string& path);

}  // namespace graphtap
