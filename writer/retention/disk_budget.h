#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <stop_token>

#include "graphtap/writer/retention.h"
#include "writer/retention/inventory.h"

namespace graphtap {

// Keeps a logdir under its cap and above its floor. Writers make room before they write, so the cap
// holds however fast they are. Thread-safe.
class DiskBudget {
 public:
  DiskBudget(std::string logdir, RetentionOptions options)
      : logdir_(std::move(logdir)), options_(std::move(options)) {}

  // `recheck` is called when SegmentLimit() has fallen, and never after Leave() returns.
  void Join(const std::string& directory, std::function<void()> recheck);
  void Leave(const std::string& directory);

  // Small enough that live segments, which cannot be deleted, take at most half the cap.
  uint64_t SegmentLimit() const { return segment_limit_; }

  // Call the one before a write, and the other after it, whether or not it worked.
  void Reserve(uint64_t bytes);
  void Release(uint64_t bytes);

  // Looks at the disk, and deletes what the cap and the floor call for.
  void Trim();

  // Until `stop`, makes room shortly before the writers run out of it, so that they need not wait.
  void TrimAhead(const std::stop_token& stop);

  // The most that the logdir may take under the cap and the floor, as of the last trim.
  uint64_t allowed_bytes() const { return allowed_bytes_; }

  // Returns once that many more bytes have been reserved, after `timeout`, or at `stop`.
  void AwaitWrites(uint64_t bytes, absl::Duration timeout, const std::stop_token& stop);

  std::vector<StoredRun> Survey();
  bool IsHeld(const StoredSegment& segment) const;  // For its upload.
  bool Delete(const StoredSegment& segment, absl::string_view reason);
  void Report(const absl::Status& status) const;

  const RetentionOptions& options() const { return options_; }

 private:
  void TrimLocked();
  void UpdateSegmentLimit();

  const std::string logdir_;
  const RetentionOptions options_;
  std::atomic<uint64_t> segment_limit_ = UINT64_MAX;
  std::atomic<uint64_t> allowed_bytes_ = UINT64_MAX;
  std::atomic<bool> is_ahead_ = false;  // Then every trim frees its slack, even under the cap.

  // A survey can take long, so it holds only `trimming_`, and writers with credit go on.
  std::mutex trimming_;
  std::mutex mutex_;
  std::map<std::string, std::function<void()>> writers_;
  size_t run_count_ = 0;
  uint64_t reserved_bytes_ = 0;  // Both since the start.
  uint64_t released_bytes_ = 0;
  uint64_t credit_until_ = 0;  // When `reserved_bytes_` passes this, the disk needs another look.
  uint64_t low_from_ = UINT64_MAX;  // And past this, it soon will.
  uint64_t awaited_ = UINT64_MAX;   // Past this, AwaitWrites() returns.
  std::condition_variable_any reserved_;
};

}  // namespace graphtap
