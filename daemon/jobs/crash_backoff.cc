#include "daemon/jobs/crash_backoff.h"

namespace graphtap {

absl::Duration CrashBackoff::DelayAfter(int crash_count) {
  if (crash_count < 2) return absl::ZeroDuration();
  const int doublings = std::min(crash_count - 2, 10);
  return std::min(absl::Seconds(30) * (1 << doublings), absl::Hours(1));
}

void CrashBackoff::Start(const JobContext& job, int crash_count) {
  crash_count_ = crash_count;
  wait_until_ = job.Now() + DelayAfter(crash_count);
  entry_ = job.services.in_flight->Add(Activity::kCrashCount, job.name, "", crash_count);
}

void CrashBackoff::ClearIfStable(absl::Duration now) {
  constexpr absl::Duration kStableAfter = absl::Minutes(10);
  if (crash_count_ > 0 && now > wait_until_ + kStableAfter) Clear();
}

}  // namespace graphtap
