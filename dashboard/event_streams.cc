#include "dashboard/event_streams.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "dashboard/api.h"
#include "graphtap/reader/matcher.h"
#include "present/json.h"

namespace graphtap {
namespace {

constexpr size_t kMaxStreams = 64;
constexpr size_t kMaxTagsInAnUpdate = 5000;
constexpr absl::Duration kBetweenUpdates = absl::Milliseconds(20);
constexpr absl::Duration kLongestWait = absl::Milliseconds(200);
constexpr absl::Duration kHeartbeat = absl::Seconds(2);

struct ChangedTags {
  std::string json = "[]";
  bool is_whole = true;
};

// The tags are written at once, because their names last only while the index stands still.
ChangedTags WriteChangedTags(const LogIndex& index, uint64_t since) {
  std::vector<TagSummary> tags = index.ListTagsChangedSince(since);
  ChangedTags changed{.json = "", .is_whole = tags.size() <= kMaxTagsInAnUpdate};
  if (!changed.is_whole) tags.resize(kMaxTagsInAnUpdate);
  Json json(&changed.json);
  json.Array(tags, [&](const TagSummary& tag) { WriteTag(tag, json); });
  return changed;
}

struct Update {
  bool is_reset = false;  // What the client has may be out of date in any way.
  bool is_loading = false;
  bool has_gap = false;
  std::vector<LiveLog::Messages> messages;
  ChangedTags tags;
};

}  // namespace

struct EventStreams::Client {
  // Returns what has changed since the last call, or nothing if the client is up to date.
  std::optional<Update> CatchUp(const LiveLog::State& state) {
    const uint64_t now = state.index.status().version;
    Update update{.is_reset = epoch != state.epoch || version > now || was_loading,
                  .is_loading = state.is_loading};
    // While the log is loading, a client is told only when that ends.
    const bool is_up_to_date =
        epoch == state.epoch && was_loading == state.is_loading && (version == now || was_loading);
    if (has_had_update && is_up_to_date) return std::nullopt;
    if (!update.is_reset) {
      update.has_gap = version < state.recent_after;
      update.messages.assign(
          std::ranges::upper_bound(state.recent, version, {}, &LiveLog::Messages::version),
          state.recent.end());
      update.tags = WriteChangedTags(state.index, version);
    }
    has_had_update = true;
    epoch = state.epoch;
    version = now;
    was_loading = state.is_loading;
    return update;
  }

  std::string Format(Update update) {
    // This starts from the newest message, so that under a flood no more are looked at than are
    // sent.
    std::deque<std::pair<const Batch*, Value>> events;
    for (auto messages = update.messages.rbegin();
         messages != update.messages.rend() && events.size() <= limit; ++messages) {
      if (!matcher.WantsRun(messages->batch->run)) continue;
      std::vector<Value> values = messages->batch->values;
      matcher.Apply(values);
      for (auto value = values.rbegin(); value != values.rend(); ++value)
        events.emplace_front(messages->batch.get(), *value);
    }
    if (events.size() > limit) update.has_gap = true;
    while (events.size() > limit) events.pop_front();

    std::string text = absl::StrCat("id: ", epoch, "-", version,
                                    "\nevent: ", update.is_reset ? "reset" : "update", "\ndata: ");
    Json json(&text);
    json.Object([&] {
      if (update.is_reset) return json.Key("loading").Bool(update.is_loading);
      json.Key("events").Array(events, [&](const auto& event) {
        WriteEvent(*event.first, event.second, tensor_form, json);
      });
      json.Key("events_are_missing").Bool(update.has_gap);
      json.Key("tags").Raw(update.tags.json);
      json.Key("tags_are_missing").Bool(!update.tags.is_whole);
    });
    return text + "\n\n";
  }

  std::shared_ptr<Responder> responder;
  std::function<bool()> is_allowed;
  Matcher matcher;
  TensorForm tensor_form = TensorForm::kElements;
  size_t limit = 0;

  uint64_t epoch = 0;
  uint64_t version = 0;
  bool was_loading = false;
  bool has_had_update = false;
  absl::Duration last_sent = SystemClock().Elapsed();
};

EventStreams::EventStreams(LiveLog* log)
    : log_(*log), thread_(std::bind_front(&EventStreams::Work, this)) {}

EventStreams::~EventStreams() = default;

absl::Status EventStreams::Open(Parameters& parameters, const std::string& last_event_id,
                                std::shared_ptr<Responder> responder,
                                std::function<bool()> is_allowed) {
  Filter filter = parameters.ReadFilter();
  RETURN_IF_ERROR(log_.ResolveIds(filter));
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(filter));
  Client client{std::move(responder), std::move(is_allowed), std::move(matcher)};
  client.tensor_form = parameters.ReadTensorForm();
  client.limit = parameters.Integer("limit", 0, kMaxEventsInAPage).value_or(kMaxEventsInAPage);
  const std::string given = parameters.Text("cursor").value_or("");
  const std::string& cursor = last_event_id.empty() ? given : last_event_id;
  const std::pair<std::string, std::string> parts = absl::StrSplit(cursor, absl::MaxSplits('-', 1));
  if (!cursor.empty() && !(absl::SimpleAtoi(parts.first, &client.epoch) &&
                           absl::SimpleAtoi(parts.second, &client.version)))
    parameters.Reject("cursor", "must be the id of an event of this stream");
  RETURN_IF_ERROR(parameters.Finish());

  const MutexLock lock(mutex_);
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
  if (log_.options().has_low_priority) LowerThisThreadsPriority();
  uint64_t seen = 0;
  Round round;
  while (!stop.stop_requested()) {
    seen = log_.AwaitChange(seen, round.has_skipped ? kBetweenUpdates : kLongestWait);
    round = UpdateClients();
    // The pause lets changes gather, and keeps a busy log from waking this thread for each batch.
    if (round.has_sent || !round.has_clients) absl::SleepFor(kBetweenUpdates);
  }
}

EventStreams::Round EventStreams::UpdateClients() {
  const MutexLock lock(mutex_);
  clients_.remove_if(
      [](const Client& client) { return client.responder->flow() == Responder::Flow::kClosed; });
  Round round{.has_clients = !clients_.empty()};
  for (Client& client : clients_) {
    absl::StatusOr<bool> has_sent = false;
    if (client.responder->flow() == Responder::Flow::kReady) {
      has_sent = CatchShortage([&]() -> absl::StatusOr<bool> { return SendUpdate(client); });
    } else {
      round.has_skipped = true;
    }
    round.has_sent |= has_sent.value_or(false);
    if (!has_sent.ok() || !client.is_allowed()) client.responder->EndStream();
  }
  return round;
}

// Sends the client what it lacks, or a heartbeat if one is due. Returns whether it sent anything.
bool EventStreams::SendUpdate(Client& client) {
  std::optional<Update> update =
      log_.View([&](const LiveLog::State& state) { return client.CatchUp(state); });
  const absl::Duration now = SystemClock().Elapsed();
  if (!update && now < client.last_sent + kHeartbeat) return false;
  if (!client.is_allowed()) return false;  // Checked last, to cover every file in the update.
  client.last_sent = now;
  // The heartbeat is a comment, by which a client or a proxy knows that the stream is alive.
  client.responder->Push(update ? client.Format(*std::move(update)) : ":\n\n");
  return true;
}

}  // namespace graphtap
