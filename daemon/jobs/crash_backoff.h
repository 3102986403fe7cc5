#pragma once

#include "daemon/work/job_context.h"

namespace graphtap {

// Keeps a job that has crashed the daemon several times in a row from loading again at once. The
// count is kept in the in-flight table, so that it survives the next crash. Not thread-safe.
class CrashBackoff {
 public:
  // How long a job waits after that many crashes. One crash may be chance, and causes no wait.
  static absl::Duration DelayAfter(int crash_count);

  // Starts the wait of a job that was to blame for the last `crash_count` unclean exits.
  void Start(const JobContext& job, int crash_count);

  void Clear() { *this = {}; }

  // Clears the count once the job has run for long enough after its wait.
  void ClearIfStable(absl::Duration now);

  bool is_waiting(absl::Duration now) const { return now < wait_until_; }
  absl::Duration wait_until() const { return wait_until_; }
  int crash_count() const { return crash_count_; }

 private:
  int crash_count_ = 0;
  absl::Duration wait_until_ = -absl::InfiniteDuration();
  InFlight::Entry entry_;
};

}  // namespace graphtap
