#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include <absl/status/status.h>
#include <absl/time/time.h>

#include "dashboard/latencies.h"

namespace graphtap {

// How a job has fared since the daemon started. Thread-safe.
class Tally {
 public:
  struct Counts {
    uint64_t steps = 0;
    uint64_t failures = 0;
    uint64_t refusals = 0;
    uint64_t bad_rows = 0;
    uint64_t failures_in_a_row = 0;
    std::optional<absl::Duration> last_success;  // On Clock::Elapsed().
    absl::Status last_error;
    std::map<int, uint64_t> requests;  // By HTTP status.
    Latencies step_times;              // Of its own steps.
    Latencies queue_times;             // Both are of requests that ran.
    Latencies run_times;
  };

  // A request that was at fault itself says nothing about the job's health.
  void CountStep(const absl::Status& status, bool is_callers_fault = false);
  void TimeStep(absl::Duration time);
  void CountReply(int http_status, absl::Duration queue_time, absl::Duration run_time);
  void CountRefusal();
  void CountBadRow();
  void NoteError(const absl::Status& error);
  void ForgiveFailures();

  Counts counts() const;

 private:
  mutable std::mutex mutex_;
  Counts counts_;
};

}  // namespace graphtap
