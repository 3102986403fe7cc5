#include "graphtap/writer/retention.h"

#include <queue>
#include <set>
#include <thread>

#include "base/background_thread.h"
#include "base/status.h"
#include "base/units.h"
#include "proto/archive.h"
#include "writer/retention/archiver.h"
#include "writer/retention/disk_budget.h"

namespace graphtap {
namespace {

// `archive_when_full` starts when a tenth of the allowed space is left, since archiving needs some
// space and takes time. It is checked each time that the writers have written half that much.
constexpr uint64_t kHeadroomDivisor = 10;

// This file in a run holds the name of the last segment whose payloads have expired.
constexpr absl::string_view kExpiryProgressName = "graphtap.expired";

uint64_t CountPlainBytes(const StoredRun& run) {
  uint64_t bytes = run.disk_bytes;
  for (const StoredSegment& segment : run.finished) {
    if (!segment.is_plain) bytes -= segment.disk_bytes;
  }
  return bytes;
}

}  // namespace

// Does the archiving, applies the rules that go by age, and owns retention's threads.
class Retention::Sweeper {
 public:
  explicit Sweeper(DiskBudget* budget) : budget_(*budget), options_(budget->options()) {}

  void Start() {
    sweep_thread_ = std::jthread([this](const std::stop_token& stop) {
      BlockSignalsOnThisThread();
      while (!stop.stop_requested()) {
        Sweep(stop);
        const uint64_t bytes_until_sweep = options_.archive_when_full
                                               ? budget_.allowed_bytes() / kHeadroomDivisor / 2
                                               : UINT64_MAX;
        budget_.AwaitWrites(bytes_until_sweep, Interval(), stop);
      }
    });
    // Trimming has a thread of its own, since a sweep may be archiving for minutes.
    if (!options_.max_bytes && !options_.min_free_bytes) return;
    trim_thread_ = std::jthread([this](const std::stop_token& stop) {
      BlockSignalsOnThisThread();
      budget_.TrimAhead(stop);
    });
  }

  void Sweep(const std::stop_token& stop) ABSL_LOCKS_EXCLUDED(sweep_mutex_) {
    const MutexLock lock(sweep_mutex_);
    budget_.Trim();
    if (options_.payload_max_age) {
      for (const StoredRun& run : budget_.ScanRuns()) ExpirePayloads(run, stop);
    }
    if (options_.archive_when_full) ArchiveForRoom(stop);
    if (!options_.max_age && !options_.archive_after) return;
    for (const StoredRun& run : budget_.ScanRuns()) {
      for (const StoredSegment& segment : run.finished) {
        if (stop.stop_requested()) return;
        if (!segment.is_plain && !options_.max_age) continue;
        const absl::StatusOr<FileInfo> info = StatSegment(*options_.files, segment.path);
        budget_.Report(info.status());
        if (!info.ok()) continue;
        const absl::Duration age = options_.clock->Now() - info->modified;
        ApplyAgeRules(segment, std::max(age, absl::ZeroDuration()), stop);
      }
    }
  }

 private:
  // Returns the longest time between two sweeps.
  absl::Duration Interval() const {
    constexpr absl::Duration kShortest = absl::Milliseconds(250);
    const absl::Duration longest = absl::Seconds(options_.min_free_bytes ? 10 : 60);
    constexpr absl::Duration kNever = absl::InfiniteDuration();
    const absl::Duration age =
        std::min({options_.archive_after.value_or(kNever), options_.max_age.value_or(kNever),
                  options_.payload_max_age.value_or(kNever)});
    return std::clamp(age / 4, kShortest, longest);
  }

  void ApplyAgeRules(const StoredSegment& segment, absl::Duration age, const std::stop_token& stop)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(sweep_mutex_) {
    if (options_.max_age && age >= *options_.max_age && !budget_.AwaitsUpload(segment)) {
      budget_.Delete(segment, "max_age");
    } else if (segment.is_plain && options_.archive_after && age >= *options_.archive_after) {
      Archive(segment, stop);
    }
  }

  // Archives the oldest plain segment of the run that has the most plain bytes, again and again.
  void ArchiveForRoom(const std::stop_token& stop) ABSL_EXCLUSIVE_LOCKS_REQUIRED(sweep_mutex_) {
    const std::vector<StoredRun> runs = budget_.ScanRuns();
    const uint64_t allowed = budget_.allowed_bytes();
    uint64_t used = 0;
    uint64_t plain = 0;
    // For each run: its plain bytes, its index, and the index of its next segment.
    std::priority_queue<std::tuple<uint64_t, size_t, size_t>> largest;
    for (size_t i = 0; i < runs.size(); ++i) {
      used += runs[i].disk_bytes;
      plain += CountPlainBytes(runs[i]);
      largest.emplace(CountPlainBytes(runs[i]), i, 0);
    }
    while (used > allowed - allowed / kHeadroomDivisor && plain > allowed / 2 && !largest.empty() &&
           !stop.stop_requested()) {
      const auto [bytes, run, next] = largest.top();
      largest.pop();
      if (next == runs[run].finished.size()) continue;
      const StoredSegment& segment = runs[run].finished[next];
      const uint64_t plain_bytes = segment.is_plain ? segment.disk_bytes : 0;
      largest.emplace(bytes - plain_bytes, run, next + 1);
      if (!segment.is_plain || !Archive(segment, stop)) continue;
      plain -= plain_bytes;
      used -= plain_bytes;
      used += options_.files->Stat(ArchivePathOf(segment.path).value()).value_or(FileInfo()).size;
    }
  }

  // A file in the run says how far this has got, so that each segment is searched only once.
  void ExpirePayloads(const StoredRun& run, const std::stop_token& stop)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(sweep_mutex_) {
    FileSystem& files = *options_.files;
    const std::string progress = JoinPath(run.directory, kExpiryProgressName);
    const std::string done_before = ReadFile(files, progress, kKiB).value_or("");
    std::string done = done_before;
    bool has_left_one = false;
    for (const StoredSegment& segment : run.finished) {
      const std::string name = std::filesystem::path(segment.path).filename();
      if (name <= done_before || stop.stop_requested()) continue;
      if (has_left_one && expired_out_of_turn_.contains(segment.path)) continue;
      const absl::StatusOr<FileInfo> info = StatSegment(files, segment.path);
      const bool is_due =
          info.ok() && options_.clock->Now() - info->modified >= *options_.payload_max_age;
      const absl::Status status =
          is_due ? ArchiveWithoutPayloads(segment.path, files, AppendWithinBudget(stop))
                 : info.status();
      budget_.Report(Within("payload_max_age", status));
      has_left_one |= !is_due || !status.ok();
      if (!has_left_one) {
        done = name;
        expired_out_of_turn_.erase(segment.path);
      } else if (is_due && status.ok()) {
        expired_out_of_turn_.insert(segment.path);
      }
    }
    if (done != done_before) budget_.Report(ReplaceFile(files, progress, done));
  }

  // Archives a segment within the budget, and returns whether that worked.
  bool Archive(const StoredSegment& segment, const std::stop_token& stop)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(sweep_mutex_) {
    const absl::Status status =
        ArchiveSegment(segment.path, *options_.files, AppendWithinBudget(stop));
    budget_.Report(status);
    return status.ok();
  }

  ArchiveAppender AppendWithinBudget(const std::stop_token& stop) {
    return [this, &stop](WritableFile& file, absl::string_view bytes) {
      if (stop.stop_requested()) return absl::CancelledError();
      return budget_.Write(bytes.size(), [&] { return file.Append(bytes); });
    };
  }

  DiskBudget& budget_;
  const RetentionOptions& options_;
  Mutex sweep_mutex_;  // Held for a whole sweep, so that only one thread at a time archives.
  // These segments come after one that cannot be expired, so the progress file leaves them out.
  std::set<std::string> expired_out_of_turn_ ABSL_GUARDED_BY(sweep_mutex_);
  std::jthread sweep_thread_;
  std::jthread trim_thread_;
};

Retention::Retention(std::string logdir, RetentionOptions options)
    : budget_(std::make_unique<DiskBudget>(std::move(logdir), std::move(options))),
      sweeper_(std::make_unique<Sweeper>(budget_.get())) {}

Retention::~Retention() = default;

void Retention::Sweep() { sweeper_->Sweep({}); }

void Retention::StartSweeping() { sweeper_->Start(); }

absl::Status Retention::WriteWithinBudget(uint64_t bytes, absl::FunctionRef<absl::Status()> write) {
  return budget_->Write(bytes, write);
}

}  // namespace graphtap
