#include "dashboard/drift_watch.h"

#include "base/background_thread.h"
#include "base/shortage.h"

namespace graphtap {
namespace {

constexpr absl::Duration kMaxWaitForDrift = absl::Seconds(1);

// With no new profile, the last ones still cease to be recent.
constexpr absl::Duration kLongestDriftAge = absl::Minutes(5);

// However many hosts add profiles, refreshing takes at most a tenth of the time.
constexpr int kRestPerRefreshTime = 10;

int64_t FindNewestProfile(const LiveLog::State& state) {
  int64_t newest = INT64_MIN;
  for (const RunSummary& run : state.index.ListRuns()) {
    const std::optional<TagSummary> tag = state.index.FindTag(run.name, "profile");
    if (tag && tag->kind == Kind::kProfile) newest = std::max(newest, tag->extent.micros.last);
  }
  return newest;
}

}  // namespace

std::shared_ptr<const DriftReport> DriftWatch::Latest() {
  const int64_t newest = log_.View(FindNewestProfile);
  if (newest == INT64_MIN) return nullptr;
  const MutexLock lock(mutex_);
  const absl::Duration age = SystemClock().Elapsed() - refreshed_at_;
  if (!is_refreshing_ && (newest != newest_profile_ || age > kLongestDriftAge) &&
      age >= kRestPerRefreshTime * refresh_time_) {
    is_refreshing_ = StartThread(thread_, [this] { Refresh(); }).ok();
    newest_profile_ = newest;
    while (is_refreshing_) {
      if (!refreshed_.WaitFor(mutex_, kMaxWaitForDrift)) break;
    }
  }
  return report_;
}

void DriftWatch::Refresh() {
  BlockSignalsOnThisThread();
  if (log_.options().has_low_priority) LowerThisThreadsPriority();
  const absl::Duration start = SystemClock().Elapsed();
  absl::StatusOr<DriftReport> report = CatchShortage([&] {
    return FindDrift(ProfilesOfLog(log_.options().path, log_.MakeReadOptions()),
                     {.now = ToWallTime(SystemClock().Now())});
  });
  const MutexLock lock(mutex_);
  report_ = report.ok() ? std::make_shared<DriftReport>(*std::move(report)) : nullptr;
  refreshed_at_ = SystemClock().Elapsed();
  refresh_time_ = refreshed_at_ - start;
  is_refreshing_ = false;
  refreshed_.SignalAll();
}

}  // namespace graphtap
