#include "dashboard/live_log.h"

#include <poll.h>

#include <absl/time/clock.h>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/reader/requests.h"

namespace graphtap {
namespace {

constexpr size_t kMaxRecentBytes = 8 * kMiB;

// The follower pauses for this long when it has caught up, so that small writes gather into
// batches.
constexpr absl::Duration kPauseWhenCaughtUp = absl::Milliseconds(5);
constexpr absl::Duration kPauseAfterError = absl::Seconds(5);
constexpr absl::Duration kLongestSearchForIds = absl::Seconds(4);
constexpr int kStopCheckMilliseconds = 100;

// The files are listed this often while somebody looks, and never for over a twentieth of the time.
constexpr absl::Duration kListingPeriod = absl::Seconds(1);
constexpr absl::Duration kUnwatchedListingPeriod = absl::Minutes(1);
constexpr int kPeriodPerListingTime = 20;

// The result has no batch if there is no message.
LiveLog::Messages CopyMessages(const Batch& batch) {
  constexpr size_t kBytesOfAValue = 2 * sizeof(Value);
  const auto copy = std::make_shared<Batch>();
  copy->run = batch.run;
  copy->file = batch.file;
  LiveLog::Messages messages{.batch = copy, .bytes = sizeof(Batch)};
  for (const Value& value : batch.values) {
    if (!IsMessage(value.kind)) continue;
    messages.bytes += kBytesOfAValue + value.record.size();
    if (messages.bytes <= kMaxRecentBytes) CopyValue(value, *copy);
  }
  if (messages.bytes == sizeof(Batch)) return {};
  return messages;
}

void AddRecent(LiveLog::Messages messages, LiveLog::State& state) {
  messages.version = state.index.status().version;
  state.recent_bytes += messages.bytes;
  state.recent.push_back(std::move(messages));
  while (state.recent_bytes > kMaxRecentBytes) {
    state.recent_bytes -= state.recent.front().bytes;
    state.recent_after = state.recent.front().version;
    state.recent.pop_front();
  }
}

}  // namespace

absl::Duration LiveLog::State::Lag() const {
  return behind_since ? SystemClock().Elapsed() - *behind_since : absl::ZeroDuration();
}

LiveLog::LiveLog(LiveLogOptions options)
    : options_(std::move(options)),
      state_{.behind_since = SystemClock().Elapsed()},
      thread_(std::bind_front(&LiveLog::Work, this)) {}

absl::StatusOr<Chart> LiveLog::QueryChart(const ChartQuery& query) {
  const auto prepared = View([&](const State& state) { return state.index.PrepareChart(query); });
  return prepared->Run(options_.path, *options_.files);
}

absl::StatusOr<EventPage> LiveLog::QueryEvents(EventQuery query) {
  query.summaries = options_.summaries;
  const auto prepared = View([&](const State& state) { return state.index.PrepareEvents(query); });
  return prepared->Run(options_.path, *options_.files);
}

absl::StatusOr<Traffic> LiveLog::QueryTraffic(const TrafficQuery& query) {
  const auto prepared = View([&](const State& state) { return state.index.PrepareTraffic(query); });
  return prepared->Run(options_.path, *options_.files);
}

absl::Status LiveLog::ResolveIds(Filter& filter) {
  if (filter.requests.empty()) return absl::OkStatus();
  const absl::Duration deadline = SystemClock().Elapsed() + kLongestSearchForIds;
  const auto search = [&](const Filter& part,
                          absl::FunctionRef<bool(const Value&)> visit) -> absl::Status {
    EventQuery query{.filter = part, .is_newest_first = true};
    do {
      if (SystemClock().Elapsed() > deadline) break;
      ASSIGN_OR_RETURN(const EventPage page, QueryEvents(query));
      for (const Batch& batch : page.events) {
        if (!visit(batch.values[0])) return absl::OkStatus();
      }
      query.after = page.next;
    } while (query.after);
    return absl::OkStatus();
  };
  // A search that gives up finds no prefix either, so the id stays whole and the caller pages on.
  return ResolveRequestIds(filter, search).status();
}

void LiveLog::AwaitLoaded(absl::Duration timeout) {
  const absl::Duration deadline = SystemClock().Elapsed() + timeout;
  const MutexLock lock(mutex_);
  while (state_.is_loading) {
    if (!changed_.WaitFor(mutex_, deadline - SystemClock().Elapsed())) return;
  }
}

uint64_t LiveLog::AwaitChange(uint64_t seen, absl::Duration timeout) {
  const absl::Duration deadline = SystemClock().Elapsed() + timeout;
  const MutexLock lock(mutex_);
  while (changes_ == seen) {
    if (!changed_.WaitFor(mutex_, deadline - SystemClock().Elapsed())) break;
  }
  return changes_;
}

void LiveLog::Work(const std::stop_token& stop) {
  if (options_.has_low_priority) LowerThisThreadsPriority();
  while (!stop.stop_requested()) {
    BeginEpoch();
    const absl::Status status = CatchShortage([&] { return Follow(stop); });
    if (status.ok()) continue;
    {
      const MutexLock lock(mutex_);
      state_.index = LogIndex();  // A shortage of memory may have left it half changed.
      state_.error = status;
      state_.is_loading = false;
      AnnounceChange();
    }
    SleepUnlessStopped(stop, kPauseAfterError);
  }
}

// Forgets everything but the counters, so that the log can be read from its start.
void LiveLog::BeginEpoch() {
  listed_at_ = -absl::InfiniteDuration();
  const MutexLock lock(mutex_);
  state_ = {.counters = std::move(state_.counters),
            .epoch = static_cast<uint64_t>(absl::ToUnixNanos(SystemClock().Now())),
            .behind_since = SystemClock().Elapsed()};
  AnnounceChange();
}

// Returns OK when the index no longer fits the files, or it is time to stop.
absl::Status LiveLog::Follow(const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::unique_ptr<LogReader> reader,
                   LogReader::Open(options_.path,
                                   {.follow = true,
                                    .use_inotify = options_.use_inotify,
                                    .files = options_.files,
                                    .summaries = options_.summaries,
                                    .takes_totals = std::bind_front(&LiveLog::TakesTotals, this)}));
  bool has_loaded = false;
  Batch batch;
  while (!stop.stop_requested()) {
    if (IsListingDue() && !ReconcileWithFiles()) break;
    if (reader->Next(batch)) {
      if (!AddBatch(batch, /*keeps_messages=*/has_loaded)) break;
      continue;
    }
    has_loaded = true;
    if (MarkCaughtUp()) absl::SleepFor(kPauseWhenCaughtUp);
    pollfd source{reader->descriptor(), POLLIN};
    poll(&source, 1, kStopCheckMilliseconds);
  }
  return absl::OkStatus();
}

// Once the log has loaded, the event streams need each new message itself.
bool LiveLog::TakesTotals(const TotalsOffer& offer) {
  const MutexLock lock(mutex_);
  return state_.is_loading && offer.suits_charts &&
         !state_.counters.HasCountedPartOf(offer.file, offer.record_bytes);
}

bool LiveLog::IsListingDue() {
  const absl::Duration now = SystemClock().Elapsed();
  const MutexLock lock(mutex_);
  const bool is_watched = now - last_viewed_ < 2 * kUnwatchedListingPeriod;
  const absl::Duration period = is_watched ? kListingPeriod : kUnwatchedListingPeriod;
  return now >= listed_at_ + std::max(period, kPeriodPerListingTime * listing_time_);
}

// Lists the files. Returns false if the index no longer fits them.
bool LiveLog::ReconcileWithFiles() {
  const absl::Duration start = SystemClock().Elapsed();
  absl::StatusOr<LogListing> listing = ListLog(options_.path, {.files = options_.files});
  listed_at_ = SystemClock().Elapsed();
  listing_time_ = std::min(listed_at_ - start, absl::Seconds(3));
  if (absl::IsNotFound(listing.status())) listing = LogListing();

  const MutexLock lock(mutex_);
  AnnounceChange();
  state_.error = listing.status();
  if (!listing.ok()) return true;
  state_.counters.Reconcile(*listing);
  return state_.index.Reconcile(*listing);
}

// Returns false if a file was replaced, so that the index no longer fits the files.
bool LiveLog::AddBatch(const Batch& batch, bool keeps_messages) {
  Messages messages = keeps_messages ? CopyMessages(batch) : Messages();
  const MutexLock lock(mutex_);
  AnnounceChange();
  state_.counters.Add(batch);
  if (std::ranges::count(batch.notices, Notice::Type::kReplaced, &Notice::type) > 0) return false;
  if (!state_.behind_since) state_.behind_since = SystemClock().Elapsed();
  state_.index.Add(batch);
  if (messages.batch != nullptr) AddRecent(std::move(messages), state_);
  return true;
}

// Returns whether the follower had been behind.
bool LiveLog::MarkCaughtUp() {
  const MutexLock lock(mutex_);
  if (!state_.behind_since) return false;
  state_.behind_since.reset();
  if (state_.is_loading) state_.recent_after = state_.index.status().version;
  state_.is_loading = false;
  AnnounceChange();
  return true;
}

// Waiters see the state only once the mutex is released, so this may come before the change.
void LiveLog::AnnounceChange() {
  ++changes_;
  changed_.SignalAll();
}

}  // namespace graphtap
