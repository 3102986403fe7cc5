#pragma once

#include <span>
#include <string>

#include "graphtap/base/mutex.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

// Tells the user, on standard error, about damage and about progress. Thread-safe.
class Reporter {
 public:
  ~Reporter();

  // Starts to show progress through these runs, each of which will be read `passes` times. Progress
  // appears only if the reading takes a while and standard error is a terminal.
  void Expect(std::span<const LogRun> runs, int passes = 1) ABSL_LOCKS_EXCLUDED(mutex_);

  // Counts bytes as read, for the progress line.
  void Advance(uint64_t bytes) ABSL_LOCKS_EXCLUDED(mutex_);
  void Advance(const Batch& batch) ABSL_LOCKS_EXCLUDED(mutex_);

  // Prints notices as warnings. After many about one file, it only counts the rest.
  void Report(const Notice& notice) ABSL_LOCKS_EXCLUDED(mutex_);
  void Report(std::span<const Notice> notices) ABSL_LOCKS_EXCLUDED(mutex_);

  // Reports the batch's notices, and advances by its size.
  void Report(const Batch& batch) ABSL_LOCKS_EXCLUDED(mutex_);

  // Says how many notices were only counted, and lets more through.
  void Flush() ABSL_LOCKS_EXCLUDED(mutex_);

  // Ignores notices from now on. Call it before a further pass over the same files.
  void StopWarning() ABSL_LOCKS_EXCLUDED(mutex_);

  // Erases the progress line. Fails if something could not be read.
  absl::Status Finish() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  void FlushLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  std::string last_file_ ABSL_GUARDED_BY(mutex_);
  uint64_t notices_on_file_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t unreadable_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t total_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // 0 if there is no progress to show.
  uint64_t done_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Duration next_draw_ ABSL_GUARDED_BY(mutex_);
  bool has_drawn_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_warning_ ABSL_GUARDED_BY(mutex_) = true;
};

}  // namespace graphtap
