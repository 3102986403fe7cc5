#pragma once

#include <deque>
#include <thread>

#include "dashboard/log_counters.h"
#include "graphtap/base/mutex.h"
#include "graphtap/reader/log_index.h"

namespace graphtap {

struct LiveLogOptions {
  std::string path;
  FileSystem* files = &LocalFileSystem();  // Must outlive the log.
  bool use_inotify = true;
  bool has_low_priority = false;  // The threads that read the log give way to the process's others.
  SummaryPlaces summaries;
};

// Follows a log on a thread of its own, and keeps its index. Thread-safe.
class LiveLog {
 public:
  // A copy of the values of one batch for which IsMessage() holds.
  struct Messages {
    uint64_t version = 0;  // The index's version once the batch had been added.
    std::shared_ptr<const Batch> batch;
    size_t bytes = 0;
  };

  struct State {
    // Returns for how long the follower has had records left to read.
    absl::Duration Lag() const;

    LogIndex index;
    LogCounters counters;
    uint64_t epoch = 0;      // Changes whenever the log is read anew from its start.
    bool is_loading = true;  // The end of the log has not been reached in this epoch.
    absl::Status error;      // Why the path cannot be read, if it cannot.
    std::optional<absl::Duration> behind_since;  // On Clock::Elapsed().

    // `recent` has every message that came after the index's version `recent_after`.
    std::deque<Messages> recent;
    uint64_t recent_after = UINT64_MAX;
    size_t recent_bytes = 0;
  };

  explicit LiveLog(LiveLogOptions options);

  const LiveLogOptions& options() const { return options_; }

  // For reading the log without its index.
  ReadOptions MakeReadOptions() const {
    return {.files = options_.files, .summaries = options_.summaries};
  }

  // Calls `look` with the state, and returns its result. The follower is held up meanwhile, so
  // `look` must be quick, and read no file.
  auto View(const auto& look) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    last_viewed_ = SystemClock().Elapsed();
    return look(std::as_const(state_));
  }

  // These read the files without holding up the follower.
  absl::StatusOr<Chart> QueryChart(const ChartQuery& query) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<EventPage> QueryEvents(EventQuery query) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::StatusOr<Traffic> QueryTraffic(const TrafficQuery& query) ABSL_LOCKS_EXCLUDED(mutex_);

  // Applies the rule by which the filter's ids may be prefixes, as far as the log has been read.
  absl::Status ResolveIds(Filter& filter) ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits until the log has been read to its end once, or the time is up.
  void AwaitLoaded(absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits until the number of changes to the state is not `seen`, or the time is up. Returns that
  // number.
  uint64_t AwaitChange(uint64_t seen, absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // These run on the follower's thread.
  void Work(const std::stop_token& stop) ABSL_LOCKS_EXCLUDED(mutex_);
  void BeginEpoch() ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status Follow(const std::stop_token& stop) ABSL_LOCKS_EXCLUDED(mutex_);
  bool TakesTotals(const TotalsOffer& offer) ABSL_LOCKS_EXCLUDED(mutex_);
  bool IsListingDue() ABSL_LOCKS_EXCLUDED(mutex_);
  bool ReconcileWithFiles() ABSL_LOCKS_EXCLUDED(mutex_);
  bool AddBatch(const Batch& batch, bool keeps_messages) ABSL_LOCKS_EXCLUDED(mutex_);
  bool MarkCaughtUp() ABSL_LOCKS_EXCLUDED(mutex_);
  void AnnounceChange() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const LiveLogOptions options_;

  // Only the follower's thread uses these two.
  absl::Duration listed_at_;
  absl::Duration listing_time_;

  Mutex mutex_;
  CondVar changed_;
  State state_ ABSL_GUARDED_BY(mutex_);
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Duration last_viewed_ ABSL_GUARDED_BY(mutex_);

  std::jthread thread_;  // Last, so that it ends before the rest is destroyed.
};

}  // namespace graphtap
