#include "dashboard/live_log.h"

#include <poll.h>

#include <absl/time/clock.h>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "reader/events/event_decoder.h"

namespace graphtap {
namespace {

constexpr size_t kMaxNewsBytes = 8 * kMiB;

// Under a stream of small writes, this long a rest lets them gather into batches.
constexpr absl::Duration kRest = absl::Milliseconds(5);
constexpr int kStopCheckMilliseconds = 100;

// The files are listed this often while somebody looks, and never for over a twentieth of the time.
constexpr absl::Duration kSurveyPeriod = absl::Seconds(1);
constexpr absl::Duration kUnwatchedSurveyPeriod = absl::Minutes(1);
constexpr int kPeriodPerSurveyTime = 20;

LiveLog::News CopyMessages(const Batch& batch) {
  constexpr size_t kBytesOfAValue = 2 * sizeof(Value);
  const auto copy = std::make_shared<Batch>();
  copy->run = batch.run;
  copy->file = batch.file;
  LiveLog::News news{.batch = copy, .bytes = sizeof(Batch)};
  for (const Value& value : batch.values) {
    if (!IsMessage(value.kind)) continue;
    news.bytes += kBytesOfAValue + value.record.size();
    if (news.bytes <= kMaxNewsBytes) CopyValue(value, *copy);
  }
  if (news.bytes == sizeof(Batch)) return {};
  return news;
}

}  // namespace

LiveLog::LiveLog(LiveLogOptions options) : options_(std::move(options)) {
  state_.behind_since = SystemClock().Elapsed();
  thread_ = std::jthread(std::bind_front(&LiveLog::Work, this));
}

LiveLog::~LiveLog() = default;

void LiveLog::Change(const auto& change) {
  std::unique_lock lock(mutex_);
  change();
  ++changes_;
  lock.unlock();
  changed_.notify_all();
}

void LiveLog::Work(const std::stop_token& stop) {
  if (options_.yields) LowerThisThreadsPriority();
  while (!stop.stop_requested()) {
    Change([&] {
      state_ = {.counters = std::move(state_.counters),
                .epoch = static_cast<uint64_t>(absl::ToUnixNanos(SystemClock().Now())),
                .behind_since = SystemClock().Elapsed()};
      news_bytes_ = 0;
    });
    const absl::Status status = CatchShortage([&] { return Follow(stop); });
    if (status.ok()) continue;
    Change([&] {
      state_.index = {};  // A shortage may have left it half changed.
      state_.error = status;
      state_.is_loading = false;
    });
    SleepUnlessStopped(stop, absl::Seconds(5));
  }
}

// Returns OK when the index no longer fits the files, or it is time to stop.
absl::Status LiveLog::Follow(const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::unique_ptr<LogReader> reader,
                   LogReader::Open(options_.path, {.follow = true,
                                                   .use_inotify = options_.use_inotify,
                                                   .files = options_.files}));
  surveyed_at_ = -absl::InfiniteDuration();
  for (Batch batch; !stop.stop_requested() && Survey();) {
    if (reader->Next(batch)) {
      if (std::ranges::count(batch.notices, Notice::Type::kReplaced, &Notice::type) > 0) {
        Change([&] { state_.counters.Add(batch); });
        break;
      }
      Take(batch);
      continue;
    }
    // Only this thread changes the state, so it may read without the lock.
    if (state_.behind_since) {
      Change([&] {
        state_.behind_since.reset();
        if (std::exchange(state_.is_loading, false)) state_.news_after = state_.index.version;
      });
      absl::SleepFor(kRest);
    }
    pollfd source{reader->descriptor(), POLLIN};
    poll(&source, 1, kStopCheckMilliseconds);
  }
  return absl::OkStatus();
}

// Lists the files if that is due. Returns false if the index must be made anew.
bool LiveLog::Survey() {
  const absl::Duration start = SystemClock().Elapsed();
  std::unique_lock lock(mutex_);
  const bool is_watched = start - last_viewed_ < 2 * kUnwatchedSurveyPeriod;
  lock.unlock();
  if (start < surveyed_at_ + std::max(is_watched ? kSurveyPeriod : kUnwatchedSurveyPeriod,
                                      kPeriodPerSurveyTime * survey_time_))
    return true;

  absl::StatusOr<LogListing> listing = ListLog(options_.path, {.files = options_.files});
  surveyed_at_ = SystemClock().Elapsed();
  survey_time_ = std::min(surveyed_at_ - start, absl::Seconds(3));
  if (absl::IsNotFound(listing.status())) listing = LogListing();
  bool fits = true;
  Change([&] {
    state_.error = listing.status();
    if (!listing.ok()) return;
    fits = state_.index.Reconcile(*listing);
    state_.counters.Reconcile(*listing);
  });
  return fits;
}

void LiveLog::Take(const Batch& batch) {
  News news = state_.is_loading ? News() : CopyMessages(batch);
  Change([&] {
    if (!state_.behind_since) state_.behind_since = SystemClock().Elapsed();
    state_.index.Add(batch);
    state_.counters.Add(batch);
    if (news.batch == nullptr) return;
    news.version = state_.index.version;
    news_bytes_ += news.bytes;
    state_.news.push_back(std::move(news));
    for (; news_bytes_ > kMaxNewsBytes; state_.news.pop_front()) {
      news_bytes_ -= state_.news.front().bytes;
      state_.news_after = state_.news.front().version;
    }
  });
}

bool LiveLog::AwaitLoaded(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, absl::ToChronoNanoseconds(timeout),
                           [&] { return !state_.is_loading; });
}

uint64_t LiveLog::AwaitChange(uint64_t seen, absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, absl::ToChronoNanoseconds(timeout), [&] { return changes_ != seen; });
  return changes_;
}

}  // namespace graphtap
