#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/status.h>
#include <absl/time/time.h>

#include "daemon/work/recent_replies.h"
#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"
#include "graphtap/reader/request_counts.h"

namespace graphtap {

// The counts and timings of one job since the daemon started. Thread-safe.
class Tally {
 public:
  // The names must last as long as the process.
  struct Reply {
    absl::string_view protocol;
    absl::string_view method;
    RequestOutcome outcome;
    absl::Duration ended_at;  // A time on Clock::Elapsed().
    absl::Duration whole_time;
    bool is_slow = false;
  };

  struct MethodCounts {
    absl::string_view protocol;
    absl::string_view method;
    std::map<int, uint64_t> codes;
    Latencies times;  // These two are of requests that succeeded.
    Latencies run_times;
  };

  struct Counts {
    uint64_t steps = 0;
    uint64_t failures = 0;
    uint64_t refusals = 0;
    uint64_t bad_rows = 0;
    uint64_t failures_in_a_row = 0;
    std::optional<absl::Duration> last_success;  // A time on Clock::Elapsed().
    absl::Status last_error;
    Latencies step_times;  // These are the job's own steps, not requests.
    RequestCounts requests;
    uint64_t slow_replies = 0;
    RecentReplies recent;
    std::vector<MethodCounts> methods;
  };

  // `clock` must outlive the tally.
  explicit Tally(const Clock* clock) : clock_(*clock) {}

  // A failure that was the caller's fault says nothing about the job's health, so it does not add
  // to `failures_in_a_row`.
  void CountStep(const absl::Status& status, bool is_callers_fault = false);
  void TimeStep(absl::Duration time);
  void CountReply(const Reply& reply);
  void CountRefusal();
  void CountBadRow();
  void SetLastError(const absl::Status& error);

  // Forgets the failures and the replies that would make the job unhealthy.
  void ResetHealth();

  Counts counts() const;

 private:
  const Clock& clock_;
  mutable Mutex mutex_;
  Counts counts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
