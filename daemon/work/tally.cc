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

void Tally::CountReply(const Reply& reply) {
  const MutexLock lock(mutex_);
  ++counts_.requests[reply.http_status];
  auto method = std::ranges::find_if(counts_.methods, [&](const MethodCounts& counts) {
    return counts.protocol == reply.protocol && counts.method == reply.method;
  });
  if (method == counts_.methods.end())
    method = counts_.methods.insert(method, {reply.protocol, reply.method});
  ++method->codes[static_cast<int>(reply.code)];
  if (reply.run_time == absl::ZeroDuration()) return;

  const double run_seconds = absl::ToDoubleSeconds(reply.run_time);
  counts_.queue_times.Add(absl::ToDoubleSeconds(reply.queue_time));
  counts_.run_times.Add(run_seconds);
  if (reply.code != absl::StatusCode::kOk) return;
  method->times.Add(absl::ToDoubleSeconds(reply.whole_time));
  method->run_times.Add(run_seconds);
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
