#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>

#include "graphtap/base/clock.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

class DiskBudget;

// Each rule is off when left out. A segment's age counts from its last write.
struct RetentionOptions {
  std::optional<absl::Duration> archive_after;
  std::optional<absl::Duration> max_age;

  // A cap on all that graphtap wrote in the logdir, live segments included, but not on other files.
  std::optional<uint64_t> max_bytes;

  // A floor under the free space on the logdir's disk.
  std::optional<uint64_t> min_free_bytes;

  // Archives the oldest segments when the cap or the floor is about to delete some. It stops once
  // the plain segments, which TensorBoard can read, take half of the allowed space.
  bool archive_when_full = false;

  // Erases the payloads of requests and black boxes from segments of this age, and keeps the rest.
  // A segment that had any is archived on the way, which is what frees their space.
  std::optional<absl::Duration> payload_max_age;

  // Called for each deletion and each failure. They run on any thread, and must not use a writer.
  std::function<void(const std::string& path, absl::string_view reason)> on_delete;
  std::function<void(const absl::Status&)> on_error;

  // If given, a segment that is not yet uploaded is deleted only when `max_bytes` or
  // `min_free_bytes` leaves no other way, and `on_loss` is then called. These two also run on any
  // thread, and must not use a writer.
  std::function<bool(const std::string& path)> is_uploaded;
  std::function<void(const std::string& path, absl::string_view reason)> on_loss;

  // Both must outlive the Retention.
  FileSystem* files = &LocalFileSystem();
  const Clock* clock = &SystemClock();
};

// Archives and deletes the finished segments of the runs in a logdir: the directory itself, and
// those directly in it. It touches no other file. Writers that are given it in their WriterOptions
// keep to the cap as they write. Thread-safe.
class Retention {
 public:
  // Touches no file until the first sweep or write. The Retention must outlive its writers.
  Retention(std::string logdir, RetentionOptions options);
  ~Retention();

  // Applies every rule once.
  void Sweep();

  // Sweeps on threads of its own from now on, and makes room before the writers need it. Call it
  // once.
  void StartSweeping();

  // Makes room for `bytes` under the cap and the floor, and then calls `write`. This is for the
  // summaries beside the segments, which count as part of them.
  absl::Status WriteWithinBudget(uint64_t bytes, absl::FunctionRef<absl::Status()> write);

 private:
  friend class SegmentWriter;
  class Sweeper;

  const std::unique_ptr<DiskBudget> budget_;
  const std::unique_ptr<Sweeper> sweeper_;
};

// Returns the directories that a Retention of `logdir` looks at: the logdir itself and those
// directly in it, in name order. Links to directories are left out.
std::vector<std::string> ListRunDirectories(const std::string& logdir,
                                            FileSystem& files = LocalFileSystem());

// Returns the paths of the segments in a run's `directory` that graphtap has finished, oldest
// first. An archived segment is listed under its plain path. The segment that a writer is appending
// to is left out, and so are the files of other programs.
absl::StatusOr<std::vector<std::string>> ListFinishedSegments(
    const std::string& directory, FileSystem& files = LocalFileSystem());

// These replace a finished segment with its archive, and the archive with the segment. For both,
// `path` is the plain segment's. They check the new copy before they remove the old one, and
// succeed if the segment is already in the wanted form.
absl::Status ArchiveSegment(const std::string& path, FileSystem& files = LocalFileSystem());
absl::Status UnarchiveSegment(const std::string& path, FileSystem& files = LocalFileSystem());

}  // namespace graphtap
