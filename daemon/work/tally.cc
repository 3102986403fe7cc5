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
  const RequestOutcome& outcome = reply.outcome;
  counts_.requests.Add(outcome);
  counts_.recent.Add(reply.ended_at, outcome.outcome, reply.is_slow);
  if (reply.is_slow) ++counts_.slow_replies;
  auto method = std::ranges::find_if(counts_.methods, [&](const MethodCounts& counts) {
    return counts.protocol == reply.protocol && counts.method == reply.method;
  });
  if (method == counts_.methods.end())
    method = counts_.methods.insert(method, {reply.protocol, reply.method});
  ++method->codes[static_cast<int>(outcome.code)];
  if (outcome.run_seconds == 0 || outcome.code != absl::StatusCode::kOk) return;
  method->times.Add(absl::ToDoubleSeconds(reply.whole_time));
  method->run_times.Add(outcome.run_seconds);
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

void Tally::ResetHealth() {
  const MutexLock lock(mutex_);
  counts_.recent = {};
  counts_.failures_in_a_row = 0;
}

Tally::Counts Tally::counts() const {
  const MutexLock lock(mutex_);
  return counts_;
}

}  // namespace graphtap
