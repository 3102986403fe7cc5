#include "daemon/logdir/summary_keeper.h"

#include <malloc.h>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "graphtap/reader/summaries.h"
#include "proto/manifest.h"
#include "proto/segment_name.h"

namespace graphtap {
namespace {

// Runs are looked at this often, or less often if there are so many that it would take some time.
constexpr absl::Duration kSummaryPeriod = absl::Seconds(1);
constexpr absl::Duration kSummaryPeriodPerRun = absl::Milliseconds(20);
constexpr absl::Duration kSummaryRetryPause = absl::Minutes(1);

// A directory's time can be this coarse, so a change may hide behind a recent one.
constexpr absl::Duration kDirectoryTimeResolution = absl::Seconds(2);

}  // namespace

void SummaryKeeper::Start() {
  const absl::Status started = StartThread(thread_, [this](const std::stop_token& stop) {
    BlockSignalsOnThisThread();
    LowerThisThreadsPriority();
    while (!stop.stop_requested()) {
      const auto runs = static_cast<int64_t>(VisitRuns([&] { return stop.stop_requested(); }));
      SleepUnlessStopped(stop, std::max(kSummaryPeriod, runs * kSummaryPeriodPerRun));
    }
  });
  if (!started.ok()) Log(Severity::kWarning, absl::StrCat("summaries: ", started.message()));
}

void SummaryKeeper::Finish(absl::Duration timeout) {
  thread_ = {};
  const absl::Duration deadline = SystemClock().Elapsed() + timeout;
  VisitRuns([&] { return SystemClock().Elapsed() >= deadline; });
}

size_t SummaryKeeper::VisitRuns(const std::function<bool()>& is_cancelled) {
  FileSystem& files = LocalFileSystem();
  std::map<std::string, Run> runs;
  for (const std::string& directory : ListRunDirectories(logdir_)) {
    Run& run = runs[directory] = std::move(runs_[directory]);
    if (is_cancelled()) continue;
    const FileInfo manifest = files.Stat(JoinPath(directory, kManifestName)).value_or(FileInfo());
    const FileInfo info = files.Stat(directory).value_or(FileInfo());
    if (manifest == run.manifest && info == run.directory && SystemClock().Elapsed() < run.retry_at)
      continue;
    run.manifest = manifest;
    run.directory = info;
    run.retry_at = absl::InfiniteDuration();
    if (absl::AbsDuration(SystemClock().Now() - info.modified) < kDirectoryTimeResolution)
      run.retry_at = SystemClock().Elapsed() + kDirectoryTimeResolution;
    Visit(directory, run, is_cancelled);
  }
  runs_ = std::move(runs);
  return runs_.size();
}

// It goes oldest first, which the uploader relies on.
void SummaryKeeper::Visit(const std::string& directory, Run& run,
                          const std::function<bool()>& is_cancelled) {
  const SummarizeOptions options{
      .around_write = std::bind_front(&Retention::WriteWithinBudget, &retention_),
      .is_cancelled = is_cancelled};
  RemoveStraySummaries(directory);
  std::map<std::string, bool> known = std::exchange(run.has_summary, {});
  bool has_made_one = false;
  for (const std::string& path :
       ListFinishedSegments(directory).value_or(std::vector<std::string>())) {
    if (auto entry = known.extract(path);
        entry && (!entry.mapped() || LocalFileSystem().Stat(SummaryPathOf(path).value()).ok())) {
      run.has_summary.insert(std::move(entry));
      continue;
    }
    const absl::StatusOr<SummaryResult> result =
        is_cancelled() ? absl::CancelledError() : SummarizeFile(path, options);
    const absl::Status& status = result.status();
    if (status.ok()) {
      run.has_summary[path] = result->state != SummaryResult::State::kNotNeeded;
      has_made_one |= result->state == SummaryResult::State::kMade;
    } else if (absl::IsCancelled(status)) {
      run.retry_at = absl::ZeroDuration();
    } else if (absl::IsPermissionDenied(status)) {
      run.has_summary[path] = false;  // The run is another user's.
    } else if (!absl::IsNotFound(status)) {
      // A disk with little room is reported as such, and `graphtap index` may be at this segment.
      if (!absl::IsResourceExhausted(status) && !absl::IsUnavailable(status))
        log_.Write(Severity::kWarning, absl::StrCat("summaries: ", status.message()));
      run.retry_at = std::min(run.retry_at, SystemClock().Elapsed() + kSummaryRetryPause);
    }
  }
  if (has_made_one) malloc_trim(0);
}

}  // namespace graphtap
