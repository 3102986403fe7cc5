#include "writer/retention/disk_budget.h"

#include <queue>

#include "base/units.h"
#include "proto/archive.h"

namespace graphtap {
namespace {

// Trimming frees this share more than it must, so that the disk is not surveyed for every write.
constexpr uint64_t kSlackShare = 50;
constexpr uint64_t kMaxSlackBytes = 64 * kMiB;

// The number of dead runs does not make segments smaller than this.
constexpr uint64_t kSmallSegmentBytes = 64 * kKiB;

uint64_t SlackOf(uint64_t limit) { return std::min(limit / kSlackShare, kMaxSlackBytes); }
uint64_t Excess(uint64_t a, uint64_t b) { return a - std::min(a, b); }

}  // namespace

void DiskBudget::Join(const std::string& directory, std::function<void()> recheck) {
  const std::lock_guard lock(mutex_);
  writers_[directory] = std::move(recheck);
  UpdateSegmentLimit();
}

void DiskBudget::Leave(const std::string& directory) {
  const std::lock_guard lock(mutex_);
  writers_.erase(directory);
  UpdateSegmentLimit();
}

// With a share for every run, the largest run always has a finished segment to give up.
void DiskBudget::UpdateSegmentLimit() {
  if (!options_.max_bytes) return;
  const auto share = [&](size_t count) {
    return *options_.max_bytes / 2 / std::max<size_t>(count, 1);
  };
  const uint64_t limit =
      std::min(share(writers_.size()), std::max(share(run_count_), kSmallSegmentBytes));
  if (segment_limit_.exchange(limit) <= limit) return;
  for (const auto& [directory, recheck] : writers_) recheck();
}

void DiskBudget::Reserve(uint64_t bytes) {
  std::unique_lock lock(mutex_);
  const uint64_t reserved = reserved_bytes_ += bytes;
  if (reserved > std::min(low_from_, awaited_)) reserved_.notify_all();
  if (reserved <= credit_until_) return;
  lock.unlock();
  const std::lock_guard trimming(trimming_);
  lock.lock();
  if (reserved <= credit_until_) return;  // Another writer has made room meanwhile.
  lock.unlock();
  TrimLocked();
}

void DiskBudget::Release(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  released_bytes_ += bytes;
}

void DiskBudget::Trim() {
  const std::lock_guard trimming(trimming_);
  TrimLocked();
}

void DiskBudget::TrimAhead(const std::stop_token& stop) {
  is_ahead_ = true;
  while (!stop.stop_requested()) {
    Trim();
    std::unique_lock lock(mutex_);
    reserved_.wait(lock, stop, [&] { return reserved_bytes_ > low_from_; });
  }
}

void DiskBudget::AwaitWrites(uint64_t bytes, absl::Duration timeout, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  awaited_ = reserved_bytes_ + std::min(bytes, UINT64_MAX - reserved_bytes_);
  reserved_.wait_for(lock, stop, absl::ToChronoNanoseconds(timeout),
                     [&] { return reserved_bytes_ > awaited_; });
  awaited_ = UINT64_MAX;
}

void DiskBudget::TrimLocked() {
  std::unique_lock lock(mutex_);
  if (!options_.max_bytes && !options_.min_free_bytes) {
    credit_until_ = UINT64_MAX;
    return;
  }
  const uint64_t released_before = released_bytes_;
  lock.unlock();
  std::vector<StoredRun> runs = Survey();
  lock.lock();
  // What the survey may not have seen.
  const uint64_t reserved = reserved_bytes_;
  const uint64_t unseen = reserved - released_before;
  lock.unlock();

  uint64_t used = unseen;
  // The largest run's oldest segment goes first, of those that are safe to lose.
  std::priority_queue<std::tuple<bool, uint64_t, size_t, size_t>> largest;
  const auto offer = [&](uint64_t bytes, size_t run, size_t next) {
    if (next < runs[run].finished.size())
      largest.emplace(!IsHeld(runs[run].finished[next]), bytes, run, next);
  };
  for (size_t i = 0; i < runs.size(); ++i) {
    used += runs[i].disk_bytes;
    offer(runs[i].disk_bytes, i, 0);
  }

  // Both rules come down to a most that may be used.
  uint64_t allowed = options_.max_bytes.value_or(UINT64_MAX);
  uint64_t slack = SlackOf(allowed);
  absl::string_view reason = "max_bytes";
  if (options_.min_free_bytes) {
    const absl::StatusOr<uint64_t> free = options_.files->FreeBytes(logdir_);
    Report(free.status());
    const uint64_t by_floor = Excess(used - unseen + free.value_or(0), *options_.min_free_bytes);
    if (free.ok() && by_floor < allowed) {
      allowed = by_floor;
      slack = SlackOf(std::max(by_floor, kMiB));
      reason = "min_free_bytes";
    }
  }
  allowed_bytes_ = allowed;
  for (const bool is_due = is_ahead_ || used > allowed;
       is_due && used + slack > allowed && !largest.empty();) {
    const auto [is_safe, bytes, run, next] = largest.top();
    largest.pop();
    if (!is_safe && used <= allowed) break;  // Slack is not worth a loss.
    const StoredSegment& oldest = runs[run].finished[next];
    if (!Delete(oldest, reason)) continue;
    used -= oldest.disk_bytes;
    offer(bytes - oldest.disk_bytes, run, next + 1);
  }
  // Others write to the disk too, so the free space is not trusted for long.
  const uint64_t most = options_.min_free_bytes ? kMaxSlackBytes : UINT64_MAX - reserved;
  const uint64_t credit = used > allowed ? slack : std::min(allowed - used, most);
  lock.lock();
  credit_until_ = reserved + credit;
  low_from_ = credit > slack / 2 ? credit_until_ - slack / 2 : UINT64_MAX;
}

std::vector<StoredRun> DiskBudget::Survey() {
  std::unique_lock lock(mutex_);
  std::set<std::string> written;
  for (const auto& [directory, recheck] : writers_) written.insert(directory);
  lock.unlock();
  std::vector<StoredRun> runs;
  for (const std::string& directory : RunDirectories(*options_.files, logdir_, written)) {
    absl::StatusOr<StoredRun> run = SurveyRun(*options_.files, directory);
    // Such as lost+found. A directory that we may not read is none of ours.
    if (!absl::IsPermissionDenied(run.status())) Report(run.status());
    if (run.ok() && run->disk_bytes > 0) runs.push_back(*std::move(run));
  }
  lock.lock();
  run_count_ = runs.size();
  UpdateSegmentLimit();
  return runs;
}

bool DiskBudget::IsHeld(const StoredSegment& segment) const {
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
  if (was_there && options_.on_loss && IsHeld(segment)) options_.on_loss(segment.path, reason);
  return true;
}

// A file that has gone needs nothing more, and one that another process is at is in good hands.
void DiskBudget::Report(const absl::Status& status) const {
  const bool is_news = !status.ok() && !absl::IsNotFound(status) && !absl::IsUnavailable(status) &&
                       !absl::IsCancelled(status);
  if (is_news && options_.on_error) options_.on_error(status);
}

}  // namespace graphtap
