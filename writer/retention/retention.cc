#include "graphtap/writer/retention.h"

#include <queue>
#include <thread>

#include "base/background_thread.h"
#include "proto/archive.h"
#include "writer/retention/archiver.h"
#include "writer/retention/disk_budget.h"

namespace graphtap {
namespace {

// Archiving for room starts with a tenth of it left, since the copy needs some and takes time. It
// is looked at again each time that the writers have used up half of that.
constexpr uint64_t kHeadroomShare = 10;

uint64_t CountPlainBytes(const StoredRun& run) {
  uint64_t bytes = run.disk_bytes;
  for (const StoredSegment& segment : run.finished)
    bytes -= segment.is_plain ? 0 : segment.disk_bytes;
  return bytes;
}

}  // namespace

// Archives, applies the rules that go by age, and has the threads.
class Retention::Sweeper {
 public:
  explicit Sweeper(DiskBudget* budget) : budget_(*budget), options_(budget->options()) {}

  void Start() {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      BlockSignalsOnThisThread();
      while (!stop.stop_requested()) {
        Sweep(stop);
        budget_.AwaitWrites(
            options_.archive_when_full ? budget_.allowed_bytes() / kHeadroomShare / 2 : UINT64_MAX,
            Interval(), stop);
      }
    });
    // Apart, since a sweep may be archiving for minutes.
    if (!options_.max_bytes && !options_.min_free_bytes) return;
    trimmer_ = std::jthread([this](const std::stop_token& stop) {
      BlockSignalsOnThisThread();
      budget_.TrimAhead(stop);
    });
  }

  void Sweep(const std::stop_token& stop) {
    const std::lock_guard lock(sweeping_);
    budget_.Trim();
    if (options_.archive_when_full) ArchiveForRoom(stop);
    if (!options_.max_age && !options_.archive_after) return;
    for (const StoredRun& run : budget_.Survey()) {
      for (const StoredSegment& segment : run.finished) {
        if (stop.stop_requested()) return;
        if (!segment.is_plain && !options_.max_age) continue;
        const absl::StatusOr<FileInfo> info = StatSegment(*options_.files, segment.path);
        budget_.Report(info.status());
        if (info.ok())
          Handle(segment, std::max(options_.clock->Now() - info->modified, absl::ZeroDuration()),
                 stop);
      }
    }
  }

 private:
  absl::Duration Interval() const {
    constexpr absl::Duration kShortest = absl::Milliseconds(250);
    const absl::Duration longest = absl::Seconds(options_.min_free_bytes ? 10 : 60);
    const absl::Duration age = std::min(options_.archive_after.value_or(absl::InfiniteDuration()),
                                        options_.max_age.value_or(absl::InfiniteDuration()));
    return std::clamp(age / 4, kShortest, longest);
  }

  void Handle(const StoredSegment& segment, absl::Duration age, const std::stop_token& stop) {
    if (options_.max_age && age >= *options_.max_age && !budget_.IsHeld(segment)) {
      budget_.Delete(segment, "max_age");
    } else if (segment.is_plain && options_.archive_after && age >= *options_.archive_after) {
      Archive(segment, stop);
    }
  }

  // Takes the oldest plain segment of the run that has the most plain bytes, again and again.
  void ArchiveForRoom(const std::stop_token& stop) {
    const std::vector<StoredRun> runs = budget_.Survey();
    const uint64_t allowed = budget_.allowed_bytes();
    uint64_t used = 0;
    uint64_t plain = 0;
    std::priority_queue<std::tuple<uint64_t, size_t, size_t>> largest;
    for (size_t i = 0; i < runs.size(); ++i) {
      used += runs[i].disk_bytes;
      plain += CountPlainBytes(runs[i]);
      largest.emplace(CountPlainBytes(runs[i]), i, 0);
    }
    while (used > allowed - allowed / kHeadroomShare && plain > allowed / 2 && !largest.empty() &&
           !stop.stop_requested()) {
      const auto [bytes, run, next] = largest.top();
      largest.pop();
      if (next == runs[run].finished.size()) continue;
      const StoredSegment& segment = runs[run].finished[next];
      const uint64_t gone = segment.is_plain ? segment.disk_bytes : 0;
      largest.emplace(bytes - gone, run, next + 1);
      if (!segment.is_plain || !Archive(segment, stop)) continue;
      plain -= gone;
      used -= gone;
      used += options_.files->Stat(ArchivePathOf(segment.path).value()).value_or(FileInfo()).size;
    }
  }

  // Returns whether it worked.
  bool Archive(const StoredSegment& segment, const std::stop_token& stop) {
    const auto append = [&](WritableFile& file, absl::string_view bytes) {
      if (stop.stop_requested()) return absl::CancelledError();
      budget_.Reserve(bytes.size());
      absl::Status status = file.Append(bytes);
      budget_.Release(bytes.size());
      return status;
    };
    const absl::Status status = ArchiveSegment(segment.path, *options_.files, append);
    budget_.Report(status);
    return status.ok();
  }

  DiskBudget& budget_;
  const RetentionOptions& options_;
  std::mutex sweeping_;
  std::jthread thread_;
  std::jthread trimmer_;
};

Retention::Retention(std::string logdir, RetentionOptions options)
    : budget_(std::make_unique<DiskBudget>(std::move(logdir), std::move(options))),
      sweeper_(std::make_unique<Sweeper>(budget_.get())) {}

Retention::~Retention() = default;

void Retention::Sweep() { sweeper_->Sweep({}); }

void Retention::StartSweeping() { sweeper_->Start(); }

}  // namespace graphtap
