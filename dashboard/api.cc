#include "dashboard/api.h"

#include <absl/strings/escaping.h>

#include "base/status.h"
#include "base/units.h"
#include "dashboard/json_reply.h"
#include "graphtap/reader/contents.h"
#include "graphtap/reader/matcher.h"
#include "present/daemon_status.h"
#include "present/json_line.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxNamesInAPage = 10'000;
constexpr int64_t kMaxSamples = 100;
constexpr size_t kMaxEventTextBytes = 64 * kKiB;

void WriteNext(const std::string& cursor, Json& json) {
  if (cursor.empty()) return json.Key("next").Null();
  json.Key("next").String(cursor);
}

// Chooses one page of a list that is in name order.
class NamePage {
 public:
  explicit NamePage(Parameters& parameters)
      : room_(parameters.Integer("limit", 1, kMaxNamesInAPage).value_or(1000)) {
    if (!absl::WebSafeBase64Unescape(parameters.Text("cursor").value_or(""), &last_))
      parameters.Reject("cursor", "must be a cursor from an earlier reply");
  }

  // Returns whether the item of that name belongs on the page. Call it for each item in turn.
  bool Take(absl::string_view name) {
    if (name <= last_) return false;
    is_full_ = room_ == 0;
    if (is_full_) return false;
    --room_;
    last_ = std::string(name);
    return true;
  }

  bool is_full() const { return is_full_; }
  std::string next() const { return is_full_ ? absl::WebSafeBase64Escape(last_) : ""; }

 private:
  int64_t room_;
  std::string last_;
  bool is_full_ = false;
};

void WriteExtent(const AxisRanges& extent, Json& json) {
  if (extent.steps.is_empty()) return;
  json.Key("min_step").Number(extent.steps.first);
  json.Key("max_step").Number(extent.steps.last);
  json.Key("min_wall_time").Number(static_cast<double>(extent.micros.first) / 1e6);
  json.Key("max_wall_time").Number(static_cast<double>(extent.micros.last) / 1e6);
}

void WriteRun(const RunSummary& run, Json& json) {
  json.Object([&] {
    json.Key("run").String(run.name);
    WriteExtent(run.extent, json);
    json.Key("tags").Number(run.tags);
    json.Key("values").Number(run.values);
    json.Key("prints").Number(run.prints);
    json.Key("requests").Number(run.requests);
    json.Key("failures").Number(run.failures);
    json.Key("dropped").Number(run.dropped);
    json.Key("damaged_bytes").Number(run.damaged_bytes);
    json.Key("files").Number(run.files);
    json.Key("disk_bytes").Number(run.disk_bytes);
  });
}

// Finds the last value that was written under a tag at a step.
absl::StatusOr<EventPage> FindAtStep(LiveLog& log, const std::string& run, const std::string& tag,
                                     int64_t step) {
  return log.QueryEvents({.filter = {.runs = {EscapePattern(run)},
                                     .tags = {EscapePattern(tag)},
                                     .min_step = step,
                                     .max_step = step},
                          .is_newest_first = true,
                          .limit = 1});
}

// Never returns a type that a browser would run, since the bytes come from the log.
absl::string_view MediaTypeOf(absl::string_view extension) {
  if (extension == "png") return "image/png";
  if (extension == "jpg") return "image/jpeg";
  if (extension == "gif") return "image/gif";
  return extension == "wav" ? "audio/wav" : "application/octet-stream";
}

}  // namespace

void WriteEvent(const Batch& batch, const Value& value, TensorForm form, Json& json) {
  Value shown = value;
  shown.text = value.text.substr(0, kMaxEventTextBytes);
  json.Object([&] {
    AddValue(batch.run, batch.file, shown, form, json);
    if (shown.text.size() < value.text.size()) json.Key("text_bytes").Number(value.text.size());
    if (value.kind == Kind::kTensor) json.Key("plugin").String(DecodePluginName(value));
    if (IsFailure(value)) json.Key("failure").Bool(true);
    json.Key("cursor").String(EventPosition::Of(batch.file, value).ToCursor());
  });
}

void WriteTag(const TagSummary& tag, Json& json) {
  json.Object([&] {
    json.Key("run").String(tag.run);
    json.Key("tag").String(tag.tag);
    json.Key("kind").String(KindName(tag.kind));
    json.Key("count").Number(tag.count);
    WriteExtent(tag.extent, json);
    json.Key("last_step").Number(tag.last_step);
    json.Key("last_wall_time").Number(tag.last_wall_time);
    if (tag.kind == Kind::kScalar) json.Key("last_value").Number(tag.last_value);
    if (!tag.extremes) return;
    json.Key("min_value").Number(tag.extremes->first);
    json.Key("max_value").Number(tag.extremes->second);
  });
}

absl::StatusOr<HttpReply> AnswerRuns(LiveLog& log, Parameters& parameters) {
  ASSIGN_OR_RETURN(const Matcher matcher, Matcher::Create({.runs = parameters.All("run")}));
  NamePage page(parameters);
  RETURN_IF_ERROR(parameters.Finish());
  return log.View([&](const LiveLog::State& state) {
    return JsonReply([&](Json& json) {
      json.Key("runs").Array(state.index.ListRuns(), [&](const RunSummary& run) {
        if (matcher.WantsRun(run.name) && page.Take(run.name)) WriteRun(run, json);
      });
      WriteNext(page.next(), json);
    });
  });
}

absl::StatusOr<HttpReply> AnswerTags(LiveLog& log, Parameters& parameters) {
  const Filter filter{
      .runs = parameters.All("run"), .tags = parameters.All("tag"), .kinds = parameters.Kinds()};
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(filter));
  NamePage page(parameters);
  RETURN_IF_ERROR(parameters.Finish());
  const auto write_run = [&](const LogIndex& index, absl::string_view run, Json& json) {
    if (page.is_full() || !matcher.WantsRun(run)) return;
    std::vector<TagSummary> tags = index.ListTags(run);
    std::erase_if(tags, [&](const TagSummary& tag) {
      return !matcher.Wants({.kind = tag.kind, .tag = tag.tag});
    });
    std::ranges::sort(tags, {}, &TagSummary::tag);
    const std::string prefix = std::string(run) + '\0';
    for (const TagSummary& tag : tags) {
      if (page.Take(absl::StrCat(prefix, tag.tag))) WriteTag(tag, json);
    }
  };
  return log.View([&](const LiveLog::State& state) {
    return JsonReply([&](Json& json) {
      json.Key("tags").Array(state.index.ListRuns(), [&](const RunSummary& run) {
        write_run(state.index, run.name, json);
      });
      WriteNext(page.next(), json);
    });
  });
}

absl::StatusOr<HttpReply> AnswerEvents(LiveLog& log, Parameters& parameters) {
  EventQuery query{.filter = parameters.ReadFilter(),
                   .is_newest_first = parameters.Choice("order", {"oldest", "newest"}) == 1};
  query.limit = parameters.Integer("limit", 1, kMaxEventsInAPage).value_or(query.limit);
  if (const std::optional<std::string> cursor = parameters.Text("cursor")) {
    ASSIGN_OR_RETURN(query.after, Within("cursor", EventPosition::Parse(*cursor)));
  }
  const TensorForm form = parameters.ReadTensorForm();
  RETURN_IF_ERROR(parameters.Finish());
  RETURN_IF_ERROR(log.ResolveIds(query.filter));
  ASSIGN_OR_RETURN(const EventPage page, log.QueryEvents(query));
  return JsonReply([&](Json& json) {
    json.Key("events").Array(
        page.events, [&](const Batch& batch) { WriteEvent(batch, batch.values[0], form, json); });
    WriteNext(page.next ? page.next->ToCursor() : "", json);
  });
}

absl::StatusOr<HttpReply> AnswerSamples(LiveLog& log, Parameters& parameters) {
  const std::string run = parameters.Required("run");
  const std::string tag = parameters.Required("tag");
  const int64_t count = parameters.Integer("count", 2, kMaxSamples).value_or(30);
  const TensorForm form = parameters.ReadTensorForm();
  RETURN_IF_ERROR(parameters.Finish());
  const std::vector<int64_t> steps = log.View(
      [&](const LiveLog::State& state) { return state.index.SampleSteps(run, tag, count); });
  HttpReply reply;
  Json json(&reply.body);
  absl::Status status;
  json.Object([&] {
    json.Key("events").Array(steps, [&](int64_t step) {
      const absl::StatusOr<EventPage> page = status.ok() ? FindAtStep(log, run, tag, step) : status;
      status = page.status();
      if (page.ok() && !page->events.empty())
        WriteEvent(page->events[0], page->events[0].values[0], form, json);
    });
  });
  RETURN_IF_ERROR(status);
  return reply;
}

absl::StatusOr<HttpReply> AnswerMedia(LiveLog& log, Parameters& parameters) {
  const std::string run = parameters.Required("run");
  const std::string tag = parameters.Required("tag");
  const std::optional<int64_t> step = parameters.Integer("step");
  if (!step) parameters.Reject("step", "is missing");
  const size_t index = parameters.Integer("index", 0, INT32_MAX).value_or(0);
  RETURN_IF_ERROR(parameters.Finish());
  ASSIGN_OR_RETURN(const EventPage page, FindAtStep(log, run, tag, *step));
  const std::vector<Media> media =
      page.events.empty() ? std::vector<Media>() : DecodeMedia(page.events[0].values[0]);
  if (index >= media.size()) return absl::NotFoundError("there is no such image or sound");
  return HttpReply{200, std::string(media[index].bytes), MediaTypeOf(media[index].extension)};
}

HttpReply AnswerStatus(LiveLog& log, const proto::DaemonStatus* daemon) {
  const auto write = [&](const LiveLog::State& state, Json& json) {
    const IndexStatus& index = state.index.status();
    json.Key("path").String(log.options().path);
    json.Key("loading").Bool(state.is_loading);
    json.Key("read_bytes").Number(index.read_bytes);
    json.Key("listed_bytes").Number(index.listed_bytes);
    json.Key("lag_seconds").Number(absl::ToDoubleSeconds(state.Lag()));
    json.Key("values_left_out").Number(index.values_left_out);
    if (!state.error.ok()) json.Key("error").String(state.error.message());
    json.Key("notices").Array(index.notices,
                              [&](const Notice& notice) { json.String(notice.ToString()); });
    if (daemon != nullptr) WriteDaemonStatus(*daemon, json.Key("daemon"));
  };
  return log.View([&](const LiveLog::State& state) {
    return JsonReply([&](Json& json) { write(state, json); });
  });
}

}  // namespace graphtap
