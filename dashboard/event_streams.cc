#include "dashboard/event_streams.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "dashboard/api.h"
#include "dashboard/event_query.h"
#include "present/json.h"
#include "reader/events/matcher.h"

namespace graphtap {
namespace {

constexpr size_t kMaxStreams = 64;
constexpr size_t kMaxTagsInAnUpdate = 500;
constexpr absl::Duration kBetweenUpdates = absl::Milliseconds(20);
constexpr absl::Duration kHeartbeat = absl::Seconds(10);

struct TagNews {
  std::string json;  // A list.
  bool is_whole = true;
};

TagNews ListChangedTags(const LogIndex& index, uint64_t since) {
  TagNews news;
  Json json(&news.json);
  size_t count = 0;
  json.Array(index.runs, [&](const auto& entry) {
    if (entry.second.version <= since) return;
    for (const auto& [tag, series] : entry.second.series.entries()) {
      if (series.version > since && ++count <= kMaxTagsInAnUpdate)
        WriteTag(entry.first, tag, series, json);
    }
  });
  news.is_whole = count <= kMaxTagsInAnUpdate;
  return news;
}

struct Update {
  bool is_reset = false;  // What the client has may be out of date in any way.
  bool is_loading = false;
  bool has_gap = false;
  std::vector<LiveLog::News> messages;
  TagNews tags = {"[]"};
};

}  // namespace

struct EventStreams::Client {
  // Moves on to the state as it is. Nothing if there is no news.
  std::optional<Update> CatchUp(const LiveLog::State& state) {
    const uint64_t now = state.index.version;
    Update update{.is_reset = epoch != state.epoch || version > now || was_loading,
                  .is_loading = state.is_loading};
    if (is_greeted && epoch == state.epoch && was_loading == state.is_loading &&
        (version == now || was_loading))
      return std::nullopt;
    if (!update.is_reset) {
      update.has_gap = version < state.news_after;
      update.messages.assign(
          std::ranges::upper_bound(state.news, version, {}, &LiveLog::News::version),
          state.news.end());
      update.tags = ListChangedTags(state.index, version);
    }
    is_greeted = true;
    epoch = state.epoch;
    version = now;
    was_loading = state.is_loading;
    return update;
  }

  std::string Format(Update update) {
    // From the newest back, so that under a flood no more are looked at than are sent.
    std::deque<std::pair<const Batch*, Value>> events;
    for (auto news = update.messages.rbegin();
         news != update.messages.rend() && events.size() <= limit; ++news) {
      if (!matcher.WantsRun(news->batch->run)) continue;
      std::vector<Value> values = news->batch->values;
      matcher.Apply(values);
      for (auto value = values.rbegin(); value != values.rend(); ++value) {
        if (!only_failures || IsFailure(*value)) events.emplace_front(news->batch.get(), *value);
      }
    }
    for (; events.size() > limit; events.pop_front()) update.has_gap = true;

    std::string text = absl::StrCat("id: ", epoch, "-", version,
                                    "\nevent: ", update.is_reset ? "reset" : "update", "\ndata: ");
    Json json(&text);
    json.Object([&] {
      if (update.is_reset) return json.Key("loading").Bool(update.is_loading);
      json.Key("events").Array(
          events, [&](const auto& event) { WriteEvent(*event.first, event.second, json); });
      json.Key("events_are_missing").Bool(update.has_gap);
      json.Key("tags").Raw(update.tags.json);
      json.Key("tags_are_missing").Bool(!update.tags.is_whole);
    });
    return text + "\n\n";
  }

  std::shared_ptr<Responder> responder;
  std::function<bool()> is_allowed;
  Matcher matcher;
  bool only_failures = false;
  size_t limit = 0;

  uint64_t epoch = 0;
  uint64_t version = 0;
  bool was_loading = false;
  bool is_greeted = false;
  absl::Duration last_sent = SystemClock().Elapsed();
};

EventStreams::EventStreams(LiveLog* log)
    : log_(*log), thread_(std::bind_front(&EventStreams::Work, this)) {}

EventStreams::~EventStreams() = default;

absl::Status EventStreams::Open(Parameters& parameters, const std::string& last_event_id,
                                std::shared_ptr<Responder> responder,
                                std::function<bool()> is_allowed) {
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(parameters.ReadFilter()));
  Client client{std::move(responder), std::move(is_allowed), std::move(matcher),
                parameters.Choice("failures", {"all", "only"}) == 1,
                static_cast<size_t>(
                    parameters.Integer("limit", 0, kMaxEventsInAPage).value_or(kMaxEventsInAPage))};
  const std::string given = parameters.Text("cursor").value_or("");
  const std::string& cursor = last_event_id.empty() ? given : last_event_id;
  const std::pair<std::string, std::string> parts = absl::StrSplit(cursor, absl::MaxSplits('-', 1));
  if (!cursor.empty() && !(absl::SimpleAtoi(parts.first, &client.epoch) &&
                           absl::SimpleAtoi(parts.second, &client.version)))
    parameters.Reject("cursor", "must be the id of an event of this stream");
  RETURN_IF_ERROR(parameters.Finish());

  const std::lock_guard lock(mutex_);
  if (clients_.size() >= kMaxStreams)
    return absl::ResourceExhaustedError(
        absl::StrCat("The limit is ", kMaxStreams, " event streams."));
  const auto first = log_.View([&](const LiveLog::State& state) { return client.CatchUp(state); });
  if (!client.is_allowed()) return absl::PermissionDeniedError("The rules of access have changed.");
  client.responder->Respond({200, "retry: 1000\n" + client.Format(first.value()),
                             "text/event-stream", /*is_stream=*/true});
  clients_.push_back(std::move(client));
  return absl::OkStatus();
}

void EventStreams::Work(const std::stop_token& stop) {
  if (log_.options().yields) LowerThisThreadsPriority();
  bool is_anyone_owed = false;
  for (uint64_t seen = 0; !stop.stop_requested();) {
    seen = log_.AwaitChange(seen, is_anyone_owed ? kBetweenUpdates : absl::Milliseconds(200));
    std::unique_lock lock(mutex_);
    clients_.remove_if(
        [](const Client& client) { return client.responder->flow() == Responder::Flow::kClosed; });
    is_anyone_owed = false;
    bool has_sent = false;
    for (Client& client : clients_) {
      const bool is_ready = client.responder->flow() == Responder::Flow::kReady;
      is_anyone_owed |= !is_ready;
      const absl::StatusOr<bool> sent =
          CatchShortage([&]() -> absl::StatusOr<bool> { return is_ready && Serve(client); });
      has_sent |= sent.value_or(false);
      if (!sent.ok() || !client.is_allowed()) client.responder->EndStream();
    }
    const bool rests = has_sent || clients_.empty();
    lock.unlock();
    if (rests) absl::SleepFor(kBetweenUpdates);
  }
}

// Returns whether it sent anything.
bool EventStreams::Serve(Client& client) {
  std::optional<Update> update =
      log_.View([&](const LiveLog::State& state) { return client.CatchUp(state); });
  const absl::Duration now = SystemClock().Elapsed();
  if (!update && now < client.last_sent + kHeartbeat) return false;
  if (!client.is_allowed()) return false;  // Asked only now, so that it covers all of the update.
  client.last_sent = now;
  // The comment keeps a proxy from taking the stream for dead.
  client.responder->Push(update ? client.Format(*std::move(update)) : ":\n\n");
  return true;
}

}  // namespace graphtap
