#pragma once

#include <memory>
#include <thread>

#include "dashboard/live_log.h"
#include "graphtap/reader/drift.h"

namespace graphtap {

// Keeps the drift of a log's recent profiles, for /metrics. Finding it reads a week of profiles, so
// that is done on a thread of its own, and only when there is reason to. Thread-safe.
class DriftWatch {
 public:
  // `log` must outlive it.
  explicit DriftWatch(LiveLog* log) : log_(*log) {}

  // Returns the latest report, or null if there is none. If that is out of date, this waits a
  // little for a new one.
  std::shared_ptr<const DriftReport> Latest() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void Refresh() ABSL_LOCKS_EXCLUDED(mutex_);

  LiveLog& log_;
  Mutex mutex_;
  CondVar refreshed_;
  std::shared_ptr<const DriftReport> report_ ABSL_GUARDED_BY(mutex_);
  int64_t newest_profile_ ABSL_GUARDED_BY(mutex_) = INT64_MIN;  // When the last refresh began.
  absl::Duration refreshed_at_ ABSL_GUARDED_BY(mutex_);
  absl::Duration refresh_time_ ABSL_GUARDED_BY(mutex_);
  bool is_refreshing_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_ ABSL_GUARDED_BY(mutex_);  // Last, so that it ends first.
};

}  // namespace graphtap
