#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>

#include "daemon/config/job_config.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// The versions that were rolled back, each with the max_failure_rate that it passed.
using Rollbacks = std::map<int64_t, double>;
absl::StatusOr<Rollbacks> ReadRollbacks(const std::string& file);

// Decides which requests a new version answers, and when it has failed too often. Thread-safe.
class Canary {
 public:
  // `config` must outlive it.
  explicit Canary(const CanaryConfig* config) : config_(*config) {}

  bool Takes(absl::string_view request_id) const;

  // Counts a request that either version could have had. If that rolls the canary back, this
  // returns why.
  std::optional<std::string> Count(bool was_canarys, bool has_failed) ABSL_LOCKS_EXCLUDED(mutex_);

  // These make a rollback last across restarts. Only one thread may call them.
  void LoadRollback(const std::string& file);
  absl::Status SaveRollback(const std::string& file);

  bool is_rolled_back() const { return is_rolled_back_; }

 private:
  struct Counts {
    double requests = 0;
    double failures = 0;
  };

  const CanaryConfig& config_;
  std::atomic<bool> is_rolled_back_ = false;
  std::optional<bool> saved_;  // What the file says of this version, unless that is out of date.

  Mutex mutex_;
  Counts own_ ABSL_GUARDED_BY(mutex_);
  Counts others_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
