#include "graphtap/writer/retention.h"

#include <thread>

#include "base/background_thread.h"
#include "proto/archive.h"
#include "writer/retention/archiver.h"
#include "writer/retention/disk_budget.h"

namespace graphtap {

// Applies the rules that go by age, and has the threads.
class Retention::Sweeper {
 public:
  explicit Sweeper(DiskBudget* budget) : budget_(*budget), options_(budget->options()) {}

  void Start() {
    thread_ = std::jthread([this](const std::stop_token& stop) {
      BlockSignalsOnThisThread();
      while (!stop.stop_requested()) {
        Sweep(stop);
        SleepUnlessStopped(stop, Interval());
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
      budget_.Report(ArchiveSegment(segment.path, *options_.files,
                                    [&](WritableFile& file, absl::string_view bytes) {
                                      if (stop.stop_requested()) return absl::CancelledError();
                                      budget_.Reserve(bytes.size());
                                      absl::Status status = file.Append(bytes);
                                      budget_.Release(bytes.size());
                                      return status;
                                    }));
    }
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
