#include "daemon/work/tally.h"

namespace graphtap {

void Tally::CountStep(const absl::Status& status, bool is_callers_fault) {
  const MutexLock lock(mutex_);
  ++counts_.steps;
  if (status.ok()) {
    counts_.failures_in_a_row = 0;
    counts_.last_success = clock_.Elapsed();
    return;
  }
  ++counts_.failures;
  if (!is_callers_fault) ++counts_.failures_in_a_row;
  counts_.last_error = status;
}

void Tally::TimeStep(absl::Duration time) {
  const MutexLock lock(mutex_);
  counts_.step_times.Add(absl::ToDoubleSeconds(time));
}

void Tally::CountReply(int http_status, absl::Duration queue_time, absl::Duration run_time) {
  const MutexLock lock(mutex_);
  ++counts_.requests[http_status];
  if (run_time == absl::ZeroDuration()) return;
  counts_.queue_times.Add(absl::ToDoubleSeconds(queue_time));
  counts_.run_times.Add(absl::ToDoubleSeconds(run_time));
}

void Tally::CountRefusal() {
  const MutexLock lock(mutex_);
  ++counts_.refusals;
}

void Tally::CountBadRow() {
  const MutexLock lock(mutex_);
  ++counts_.bad_rows;
}

void Tally::SetLastError(const absl::Status& error) {
  const MutexLock lock(mutex_);
  counts_.last_error = error;
}

void Tally::ResetFailuresInARow() {
  const MutexLock lock(mutex_);
  counts_.failures_in_a_row = 0;
}

Tally::Counts Tally::counts() const {
  const MutexLock lock(mutex_);
  return counts_;
}

}  // namespace graphtap
