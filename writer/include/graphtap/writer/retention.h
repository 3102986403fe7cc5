#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

class DiskBudget;

// Each rule is off when left out. A segment's age counts from its last write.
struct RetentionOptions {
  std::optional<absl::Duration> archive_after;
  std::optional<absl::Duration> max_age;

  // For all that graphtap wrote in the logdir, live segments included. Other files do not count.
  std::optional<uint64_t> max_bytes;
  std::optional<uint64_t> min_free_bytes;

  // When either of those two is about to delete, first archives the oldest segments, until the
  // plain ones, which TensorBoard sees, take half of the room.
  bool archive_when_full = false;

  // Told of each deletion, and of failures. Called on any thread; must not use a writer.
  std::function<void(const std::string& path, absl::string_view reason)> on_delete;
  std::function<void(const absl::Status&)> on_error;

  // If given, a segment that is not yet uploaded is deleted only when `max_bytes` or
  // `min_free_bytes` leaves no other way, and `on_loss` is then told. Called as the two above are.
  std::function<bool(const std::string& path)> is_uploaded;
  std::function<void(const std::string& path, absl::string_view reason)> on_loss;

  // Both must outlive the Retention.
  FileSystem* files = &LocalFileSystem();
  const Clock* clock = &SystemClock();
};

// Archives and deletes the finished segments of the runs in a logdir: the directory itself, and
// those directly in it. It touches no other file. Give it to each writer there, in WriterOptions,
// and they keep to the cap as they write. Thread-safe.
class Retention {
 public:
  // Touches nothing before a sweep or a write. It must outlive its writers.
  Retention(std::string logdir, RetentionOptions options);
  ~Retention();

  // Applies every rule once.
  void Sweep();

  // Sweeps on threads of its own from now on, and makes room before the writers need it. Call it
  // once.
  void StartSweeping();

 private:
  friend class SegmentWriter;
  class Sweeper;

  const std::unique_ptr<DiskBudget> budget_;
  const std::unique_ptr<Sweeper> sweeper_;
};

// Both take a segment's path, whichever form it is in, and check the new copy before they remove
// the old. The segment must be finished.
absl::Status ArchiveSegment(const std::string& path, FileSystem& files = LocalFileSystem());
absl::Status UnarchiveSegment(const std::string& path, FileSystem& files = LocalFileSystem());

}  // namespace graphtap
