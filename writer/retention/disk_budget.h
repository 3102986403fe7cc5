#pragma once

#include <atomic>
#include <map>
#include <stop_token>

#include "graphtap/base/mutex.h"
#include "graphtap/writer/retention.h"
#include "writer/retention/inventory.h"

namespace graphtap {

// Keeps a logdir under its cap (`max_bytes`) and above its floor (`min_free_bytes`). Writers make
// room before they write, so the cap holds however fast they are. Thread-safe.
//
// A trim scans the logdir, deletes what it must, and works out how many more bytes may be written.
// Until writers have reserved that many, they need not look at the disk.
class DiskBudget {
 public:
  DiskBudget(std::string logdir, RetentionOptions options)
      : logdir_(std::move(logdir)), options_(std::move(options)) {}

  // `on_lower_limit` is called when SegmentLimit() has fallen, and never after RemoveWriter() has
  // returned. It runs under this object's lock, so it may call nothing here but SegmentLimit().
  void AddWriter(const std::string& directory, std::function<void()> on_lower_limit)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void RemoveWriter(const std::string& directory) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns a segment size at which the live segments, which cannot be deleted, take at most half
  // of the cap.
  uint64_t SegmentLimit() const { return segment_limit_; }

  // Call Reserve() before a write, and Release() after it, whether or not the write worked.
  // Reserve() trims if the room from the last trim is used up.
  void Reserve(uint64_t bytes) ABSL_LOCKS_EXCLUDED(trim_mutex_, mutex_);
  void Release(uint64_t bytes) ABSL_LOCKS_EXCLUDED(mutex_);

  // Calls `write` between those two.
  absl::Status Write(uint64_t bytes, absl::FunctionRef<absl::Status()> write)
      ABSL_LOCKS_EXCLUDED(trim_mutex_, mutex_);

  // Scans the logdir, and deletes what the cap and the floor call for.
  void Trim() ABSL_LOCKS_EXCLUDED(trim_mutex_, mutex_);

  // Until `stop`, trims shortly before the writers run out of room, so that they need not wait.
  void TrimAhead(const std::stop_token& stop) ABSL_LOCKS_EXCLUDED(trim_mutex_, mutex_);

  // Returns the most that the logdir may take under the cap and the floor, as of the last trim.
  uint64_t allowed_bytes() const { return allowed_bytes_; }

  // Returns once that many more bytes have been reserved, after `timeout`, or at `stop`. Only one
  // thread at a time may call it.
  void AwaitWrites(uint64_t bytes, absl::Duration timeout, const std::stop_token& stop)
      ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the runs that hold any of graphtap's files.
  std::vector<StoredRun> ScanRuns() ABSL_LOCKS_EXCLUDED(mutex_);

  // Whether uploads are on and the store lacks the segment.
  bool AwaitsUpload(const StoredSegment& segment) const;

  // Deletes a segment, its archive and its summary, and returns whether the first two are gone.
  bool Delete(const StoredSegment& segment, absl::string_view reason);

  // Passes an error to `on_error`, unless it is one that is expected now and then.
  void Report(const absl::Status& status) const;

  const RetentionOptions& options() const { return options_; }

 private:
  // The stricter of the cap and the floor, as a limit on the size of the logdir.
  struct Limit {
    uint64_t bytes = 0;
    uint64_t slack_bytes = 0;  // How far below `bytes` a trim tries to get.
    absl::string_view rule;    // The name of the option that set the limit.
  };

  void TrimLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(trim_mutex_) ABSL_LOCKS_EXCLUDED(mutex_);
  Limit FindLimit(uint64_t scanned_bytes) const;
  uint64_t DeleteOldest(const std::vector<StoredRun>& runs, uint64_t used, const Limit& limit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(trim_mutex_);
  void UpdateSegmentLimit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeWaiters() ABSL_LOCKS_EXCLUDED(mutex_);

  const std::string logdir_;
  const RetentionOptions options_;
  std::atomic<uint64_t> segment_limit_ = UINT64_MAX;
  std::atomic<uint64_t> allowed_bytes_ = UINT64_MAX;
  std::atomic<bool> trims_ahead_ = false;  // If so, a trim frees its slack even under the limit.

  // Held for a whole trim. A scan can take long, so it is done without `mutex_`, and writers that
  // still have room go on meanwhile.
  Mutex trim_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);

  Mutex mutex_;
  CondVar reserved_more_;
  std::map<std::string, std::function<void()>> writers_ ABSL_GUARDED_BY(mutex_);  // By directory.
  size_t run_count_ ABSL_GUARDED_BY(mutex_) = 0;

  // Totals since the start. The difference is what is being written now.
  uint64_t reserved_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t released_bytes_ ABSL_GUARDED_BY(mutex_) = 0;

  // Thresholds for `reserved_bytes_`.
  uint64_t must_trim_at_ ABSL_GUARDED_BY(mutex_) = 0;            // Reserve() itself trims.
  uint64_t trim_ahead_at_ ABSL_GUARDED_BY(mutex_) = UINT64_MAX;  // TrimAhead() trims.
  uint64_t await_ends_at_ ABSL_GUARDED_BY(mutex_) = UINT64_MAX;  // AwaitWrites() returns.
};

}  // namespace graphtap
