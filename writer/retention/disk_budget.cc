#include "writer/retention/disk_budget.h"

#include <queue>

#include "base/units.h"
#include "proto/archive.h"
#include "proto/segment_name.h"

namespace graphtap {
namespace {

// A trim frees a fiftieth of the limit more than it must, so that not every write needs a scan.
constexpr uint64_t kSlackDivisor = 50;
constexpr uint64_t kMaxSlackBytes = 64 * kMiB;

// However many runs without a writer there are, they do not make segments smaller than this.
constexpr uint64_t kSmallSegmentBytes = 64 * kKiB;

uint64_t SlackOf(uint64_t limit) { return std::min(limit / kSlackDivisor, kMaxSlackBytes); }
uint64_t SaturatingSubtract(uint64_t a, uint64_t b) { return a - std::min(a, b); }

}  // namespace

void DiskBudget::AddWriter(const std::string& directory, std::function<void()> on_lower_limit) {
  const MutexLock lock(mutex_);
  writers_[directory] = std::move(on_lower_limit);
  UpdateSegmentLimit();
}

void DiskBudget::RemoveWriter(const std::string& directory) {
  const MutexLock lock(mutex_);
  writers_.erase(directory);
  UpdateSegmentLimit();
}

// Half of the cap is shared among all runs, so the largest always has a finished segment to delete.
void DiskBudget::UpdateSegmentLimit() {
  if (!options_.max_bytes) return;
  const auto share = [&](size_t count) {
    return *options_.max_bytes / 2 / std::max<size_t>(count, 1);
  };
  uint64_t limit =
      std::min(share(writers_.size()), std::max(share(run_count_), kSmallSegmentBytes));
  // An archive is made beside its segment, in the last few percent of the cap. If it did not fit
  // there, making room for it would delete the very segment that it is to save.
  if (options_.archive_when_full) {
    constexpr uint64_t kSmallestToArchive = 4 * kKiB;
    limit = std::min(limit, std::max(*options_.max_bytes / 32, kSmallestToArchive));
  }
  const uint64_t old_limit = segment_limit_.exchange(limit);
  if (limit >= old_limit) return;
  for (const auto& [directory, on_lower_limit] : writers_) on_lower_limit();
}

void DiskBudget::Reserve(uint64_t bytes) {
  uint64_t reserved = 0;
  {
    const MutexLock lock(mutex_);
    reserved_bytes_ += bytes;
    reserved = reserved_bytes_;
    if (reserved > std::min(trim_ahead_at_, await_ends_at_)) reserved_more_.SignalAll();
    if (reserved <= must_trim_at_) return;
  }
  const MutexLock trim_lock(trim_mutex_);
  {
    const MutexLock lock(mutex_);
    if (reserved <= must_trim_at_) return;  // Another thread has made room meanwhile.
  }
  TrimLocked();
}

void DiskBudget::Release(uint64_t bytes) {
  const MutexLock lock(mutex_);
  released_bytes_ += bytes;
}

absl::Status DiskBudget::Write(uint64_t bytes, absl::FunctionRef<absl::Status()> write) {
  Reserve(bytes);
  absl::Status status = write();
  Release(bytes);
  return status;
}

void DiskBudget::Trim() {
  const MutexLock trim_lock(trim_mutex_);
  TrimLocked();
}

void DiskBudget::TrimAhead(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { WakeWaiters(); });
  trims_ahead_ = true;
  while (!stop.stop_requested()) {
    Trim();
    const MutexLock lock(mutex_);
    while (reserved_bytes_ <= trim_ahead_at_ && !stop.stop_requested()) reserved_more_.Wait(mutex_);
  }
}

void DiskBudget::AwaitWrites(uint64_t bytes, absl::Duration timeout, const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { WakeWaiters(); });
  const absl::Duration deadline = SystemClock().Elapsed() + timeout;
  const MutexLock lock(mutex_);
  await_ends_at_ = reserved_bytes_ + std::min(bytes, UINT64_MAX - reserved_bytes_);
  while (reserved_bytes_ <= await_ends_at_ && !stop.stop_requested()) {
    if (!reserved_more_.WaitFor(mutex_, deadline - SystemClock().Elapsed())) break;
  }
  await_ends_at_ = UINT64_MAX;
}

void DiskBudget::WakeWaiters() {
  const MutexLock lock(mutex_);
  reserved_more_.SignalAll();
}

void DiskBudget::TrimLocked() {
  uint64_t released_before_scan = 0;
  {
    const MutexLock lock(mutex_);
    if (!options_.max_bytes && !options_.min_free_bytes) {
      must_trim_at_ = UINT64_MAX;
      return;
    }
    released_before_scan = released_bytes_;
  }
  const std::vector<StoredRun> runs = ScanRuns();
  uint64_t reserved = 0;
  {
    const MutexLock lock(mutex_);
    reserved = reserved_bytes_;
  }

  uint64_t scanned = 0;
  for (const StoredRun& run : runs) scanned += run.disk_bytes;
  const Limit limit = FindLimit(scanned);
  allowed_bytes_ = limit.bytes;
  // The scan may have missed any write that had not ended before it began.
  uint64_t used = scanned + (reserved - released_before_scan);
  if (trims_ahead_ || used > limit.bytes) used = DeleteOldest(runs, used, limit);

  // If nothing more can be deleted, the next try comes after as many bytes as the slack.
  uint64_t room = limit.slack_bytes;
  if (used <= limit.bytes) {
    // Others write to the disk too, so a measure of its free space is not trusted for long.
    const uint64_t max_room = options_.min_free_bytes ? kMaxSlackBytes : UINT64_MAX - reserved;
    room = std::min(limit.bytes - used, max_room);
  }
  const uint64_t margin = limit.slack_bytes / 2;
  const MutexLock lock(mutex_);
  must_trim_at_ = reserved + room;
  trim_ahead_at_ = room > margin ? must_trim_at_ - margin : UINT64_MAX;
}

DiskBudget::Limit DiskBudget::FindLimit(uint64_t scanned_bytes) const {
  const uint64_t cap = options_.max_bytes.value_or(UINT64_MAX);
  if (options_.min_free_bytes) {
    const absl::StatusOr<uint64_t> free = options_.files->FreeBytes(logdir_);
    Report(free.status());
    const uint64_t by_floor =
        SaturatingSubtract(scanned_bytes + free.value_or(0), *options_.min_free_bytes);
    if (free.ok() && by_floor < cap)
      return {by_floor, SlackOf(std::max(by_floor, kMiB)), "min_free_bytes"};
  }
  return {cap, SlackOf(cap), "max_bytes"};
}

// Deletes the oldest segment of the largest run, again and again, until `used` is below the limit
// by its slack. Segments that await their upload go last. Returns how many bytes are then used.
uint64_t DiskBudget::DeleteOldest(const std::vector<StoredRun>& runs, uint64_t used,
                                  const Limit& limit) {
  // Each run's oldest segment. The greatest is deleted first.
  struct Candidate {
    bool is_safe_to_delete;
    uint64_t run_bytes;
    size_t run;
    size_t segment;

    auto operator<=>(const Candidate&) const = default;
  };
  std::priority_queue<Candidate> candidates;
  const auto add_candidate = [&](uint64_t run_bytes, size_t run, size_t segment) {
    if (segment < runs[run].finished.size())
      candidates.push({!AwaitsUpload(runs[run].finished[segment]), run_bytes, run, segment});
  };
  for (size_t run = 0; run < runs.size(); ++run) add_candidate(runs[run].disk_bytes, run, 0);

  while (used + limit.slack_bytes > limit.bytes && !candidates.empty()) {
    const Candidate next = candidates.top();
    candidates.pop();
    if (!next.is_safe_to_delete && used <= limit.bytes) break;  // Slack is not worth losing data.
    const StoredSegment& segment = runs[next.run].finished[next.segment];
    if (!Delete(segment, limit.rule)) continue;
    used -= segment.disk_bytes;
    add_candidate(next.run_bytes - segment.disk_bytes, next.run, next.segment + 1);
  }
  return used;
}

std::vector<StoredRun> DiskBudget::ScanRuns() {
  std::set<std::string> written;
  {
    const MutexLock lock(mutex_);
    for (const auto& [directory, on_lower_limit] : writers_) written.insert(directory);
  }
  std::vector<StoredRun> runs;
  for (const std::string& directory : RunDirectories(*options_.files, logdir_, written)) {
    absl::StatusOr<StoredRun> run = ScanRun(*options_.files, directory);
    // A directory that we may not read, such as lost+found, is not one of our runs.
    if (!absl::IsPermissionDenied(run.status())) Report(run.status());
    if (run.ok() && run->disk_bytes > 0) runs.push_back(*std::move(run));
  }
  const MutexLock lock(mutex_);
  run_count_ = runs.size();
  UpdateSegmentLimit();
  return runs;
}

bool DiskBudget::AwaitsUpload(const StoredSegment& segment) const {
  return options_.is_uploaded && !options_.is_uploaded(segment.path);
}

bool DiskBudget::Delete(const StoredSegment& segment, absl::string_view reason) {
  bool was_there = false;
  for (const std::string& path : {segment.path, ArchivePathOf(segment.path).value()}) {
    const absl::Status status = options_.files->Remove(path);
    Report(status);
    if (!status.ok() && !absl::IsNotFound(status)) return false;
    if (status.ok() && options_.on_delete) options_.on_delete(path, reason);
    was_there |= status.ok();
  }
  // The summary goes last. Whoever is writing one now looks for the segment afterwards.
  const std::string summary = SummaryPathOf(segment.path).value();
  if (options_.files->Stat(summary).ok()) Report(options_.files->Remove(summary));
  if (was_there && options_.on_loss && AwaitsUpload(segment))
    options_.on_loss(segment.path, reason);
  return true;
}

// A file may be gone already, another process may be archiving it, or we may be shutting down.
void DiskBudget::Report(const absl::Status& status) const {
  const bool is_expected =
      absl::IsNotFound(status) || absl::IsUnavailable(status) || absl::IsCancelled(status);
  if (!status.ok() && !is_expected && options_.on_error) options_.on_error(status);
}

}  // namespace graphtap
