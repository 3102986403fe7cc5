#include "dashboard/api.h"

#include <absl/strings/escaping.h>

#include "base/status.h"
#include "base/units.h"
#include "dashboard/event_query.h"
#include "dashboard/series_query.h"
#include "graphtap/reader/contents.h"
#include "present/daemon_status.h"
#include "present/json.h"
#include "present/json_line.h"
#include "reader/events/matcher.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxNamesInAPage = 10'000;
constexpr int64_t kMaxSamples = 100;
constexpr size_t kMaxEventTextBytes = 64 * kKiB;

HttpReply JsonReply(const auto& fill) {
  HttpReply reply;
  Json json(&reply.body);
  json.Object([&] { fill(json); });
  return reply;
}

void WriteNext(const std::string& cursor, Json& json) {
  if (cursor.empty()) return json.Key("next").Null();
  json.Key("next").String(cursor);
}

// A page of things that are in the order of their names.
class NamePage {
 public:
  explicit NamePage(Parameters& parameters)
      : room_(parameters.Integer("limit", 1, kMaxNamesInAPage).value_or(1000)) {
    if (!absl::WebSafeBase64Unescape(parameters.Text("cursor").value_or(""), &last_))
      parameters.Reject("cursor", "must be a cursor from an earlier reply");
  }

  // Whether the thing of that name belongs on the page.
  bool Take(const std::string& name) {
    if (name <= last_) return false;
    is_full_ = room_ == 0;
    if (is_full_) return false;
    --room_;
    last_ = name;
    return true;
  }

  bool is_full() const { return is_full_; }
  std::string next() const { return is_full_ ? absl::WebSafeBase64Escape(last_) : ""; }

 private:
  int64_t room_;
  std::string last_;
  bool is_full_ = false;
};

void WriteExtent(const std::array<Interval, 2>& extent, Json& json) {
  if (extent[0].is_empty()) return;
  json.Key("min_step").Number(extent[0].first);
  json.Key("max_step").Number(extent[0].last);
  json.Key("min_wall_time").Number(static_cast<double>(extent[1].first) / 1e6);
  json.Key("max_wall_time").Number(static_cast<double>(extent[1].last) / 1e6);
}

void WriteRun(const std::string& name, const RunIndex& run, Json& json) {
  uint64_t requests = 0;
  for (const auto& [status, count] : run.total.requests) requests += count;
  json.Object([&] {
    json.Key("run").String(name);
    WriteExtent(run.extent, json);
    json.Key("tags").Number(run.series.entries().size());
    json.Key("values").Number(run.total.values);
    json.Key("prints").Number(run.total.prints);
    json.Key("requests").Number(requests);
    json.Key("failures").Number(run.failures.count);
    json.Key("dropped").Number(run.total.dropped);
    json.Key("damaged_bytes").Number(run.damaged_bytes);
    json.Key("files").Number(run.files);
    json.Key("disk_bytes").Number(run.disk_bytes);
  });
}

void WriteScalar(Number number, bool is_float32, Json& json) {
  json.Number(is_float32 ? Number(static_cast<float>(number.nearest)) : number);
}

void WriteTrace(const Trace& trace, const std::string& tag, Json& json) {
  const auto write_place = [&](const Cell& cell) {
    json.Key("step").Number(cell.step);
    json.Key("wall_time").Number(cell.wall_time);
  };
  const auto write_point = [&](const Cell& cell) {
    write_place(cell);
    if (!trace.is_scalar) return;
    WriteScalar(cell.value(), trace.is_float32, json.Key("value"));
    if (cell.count == 1) return;
    json.Key("count").Number(cell.count);
    if (cell.nonfinite > 0) json.Key("nonfinite").Number(cell.nonfinite);
    if (cell.nonfinite == cell.count) return;
    WriteScalar(cell.least(), trace.is_float32, json.Key("min"));
    WriteScalar(cell.greatest(), trace.is_float32, json.Key("max"));
  };
  json.Key("run").String(trace.run);
  json.Key("tag").String(tag);
  json.Key("exact").Bool(trace.is_exact);
  json.Key("points").Array(trace.cells,
                           [&](const Cell& cell) { json.Object([&] { write_point(cell); }); });
  json.Key("failures").Array(trace.failures, [&](const Cell& cell) {
    json.Object([&] {
      write_place(cell);
      json.Key("count").Number(cell.count);
    });
  });
}

void WriteEvents(const std::vector<Batch>& events, Json& json) {
  json.Key("events").Array(events,
                           [&](const Batch& batch) { WriteEvent(batch, batch.values[0], json); });
}

std::string Required(Parameters& parameters, const std::string& name) {
  const std::optional<std::string> text = parameters.Text(name);
  if (!text) parameters.Reject(name, "is missing");
  return text.value_or("");
}

Interval ReadTimeRange(Parameters& parameters) {
  const auto [from, to] = parameters.Times("from", "to");
  Interval range = kEverywhere;
  if (std::isfinite(from)) range.first = ToMicros(from);
  // The last moment of a day must not be rounded up to the next day's first.
  if (std::isfinite(to)) range.last = std::min(ToMicros(to), ToMicros(std::floor(to)) + 999'999);
  return range;
}

// The last value that was written under a tag at a step.
absl::StatusOr<EventPage> FindAtStep(LiveLog& log, const std::string& run, const std::string& tag,
                                     int64_t step) {
  return QueryEvents(log, {.filter = {.runs = {EscapePattern(run)},
                                      .tags = {EscapePattern(tag)},
                                      .min_step = step,
                                      .max_step = step},
                           .is_newest_first = true,
                           .limit = 1});
}

// Never a type that a browser would run.
absl::string_view MediaTypeOf(absl::string_view extension) {
  if (extension == "png") return "image/png";
  if (extension == "jpg") return "image/jpeg";
  if (extension == "gif") return "image/gif";
  return extension == "wav" ? "audio/wav" : "application/octet-stream";
}

}  // namespace

void WriteEvent(const Batch& batch, const Value& value, Json& json) {
  Value shown = value;
  shown.text = value.text.substr(0, kMaxEventTextBytes);
  json.Object([&] {
    AddValue(batch.run, batch.file, shown, json);
    if (shown.text.size() < value.text.size()) json.Key("text_bytes").Number(value.text.size());
    if (IsFailure(value)) json.Key("failure").Bool(true);
    json.Key("cursor").String(EventPlace::Of(batch.file, value).ToCursor());
  });
}

void WriteTag(const std::string& run, const std::string& tag, const Series& series, Json& json) {
  json.Object([&] {
    json.Key("run").String(run);
    json.Key("tag").String(tag);
    json.Key("kind").String(KindName(series.kind));
    json.Key("count").Number(series.count);
    WriteExtent(series.extent, json);
    json.Key("last_step").Number(series.last_step);
    json.Key("last_wall_time").Number(series.last_wall_time);
    if (series.kind == Kind::kScalar) json.Key("last_value").Number(series.last_value);
  });
}

absl::StatusOr<HttpReply> AnswerRuns(LiveLog& log, Parameters& parameters) {
  ASSIGN_OR_RETURN(const Matcher matcher, Matcher::Create({.runs = parameters.All("run")}));
  NamePage page(parameters);
  RETURN_IF_ERROR(parameters.Finish());
  return log.View([&](const LiveLog::State& state) {
    return JsonReply([&](Json& json) {
      json.Key("runs").Array(state.index.runs, [&](const auto& entry) {
        if (matcher.WantsRun(entry.first) && page.Take(entry.first))
          WriteRun(entry.first, entry.second, json);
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
  const auto write_run = [&](const std::string& name, const RunIndex& run, Json& json) {
    if (page.is_full() || !matcher.WantsRun(name)) return;
    std::vector<Value> tags;
    for (const auto& [tag, series] : run.series.entries())
      tags.push_back({.kind = series.kind, .tag = tag});
    matcher.Apply(tags);
    std::ranges::sort(tags, {}, &Value::tag);
    for (const Value& probe : tags) {
      const auto& [tag, series] = run.series.entries()[run.series.IndexOf(probe.tag).value()];
      if (page.Take(name + '\0' + tag)) WriteTag(name, tag, series, json);
    }
  };
  return log.View([&](const LiveLog::State& state) {
    return JsonReply([&](Json& json) {
      json.Key("tags").Array(
          state.index.runs, [&](const auto& entry) { write_run(entry.first, entry.second, json); });
      WriteNext(page.next(), json);
    });
  });
}

absl::StatusOr<HttpReply> AnswerSeries(LiveLog& log, Parameters& parameters) {
  SeriesQuery query{Required(parameters, "tag"), parameters.All("run"),
                    static_cast<Axis>(parameters.Choice("axis", {"step", "time"}).value_or(0))};
  const bool is_time = query.axis == Axis::kTime;
  query.range = is_time ? ReadTimeRange(parameters)
                        : Interval{parameters.Integer("from").value_or(INT64_MIN),
                                   parameters.Integer("to").value_or(INT64_MAX)};
  if (query.range.is_empty()) parameters.Reject("to", "must not be less than from");
  query.width = parameters.Integer("width", 1, kMaxWidth).value_or(query.width);
  RETURN_IF_ERROR(parameters.Finish());

  ASSIGN_OR_RETURN(const Chart chart, QuerySeries(log, query));
  return JsonReply([&](Json& json) {
    json.Key("bucket").Number(std::ldexp(is_time ? 1e-6 : 1, chart.shift));
    json.Key("series").Array(chart.traces, [&](const Trace& trace) {
      json.Object([&] { WriteTrace(trace, query.tag, json); });
    });
  });
}

absl::StatusOr<HttpReply> AnswerEvents(LiveLog& log, Parameters& parameters) {
  EventQuery query{parameters.ReadFilter(), parameters.Choice("failures", {"all", "only"}) == 1,
                   parameters.Choice("order", {"oldest", "newest"}) == 1};
  query.limit = parameters.Integer("limit", 1, kMaxEventsInAPage).value_or(query.limit);
  if (const std::optional<std::string> cursor = parameters.Text("cursor")) {
    ASSIGN_OR_RETURN(query.after, Within("cursor", EventPlace::Parse(*cursor)));
  }
  RETURN_IF_ERROR(parameters.Finish());
  ASSIGN_OR_RETURN(const EventPage page, QueryEvents(log, query));
  return JsonReply([&](Json& json) {
    WriteEvents(page.events, json);
    WriteNext(page.next ? page.next->ToCursor() : "", json);
  });
}

absl::StatusOr<HttpReply> AnswerSamples(LiveLog& log, Parameters& parameters) {
  const std::string run = Required(parameters, "run");
  const std::string tag = Required(parameters, "tag");
  const int64_t count = parameters.Integer("count", 2, kMaxSamples).value_or(30);
  RETURN_IF_ERROR(parameters.Finish());
  const std::vector<int64_t> steps = log.View([&](const LiveLog::State& state) {
    std::vector<int64_t> chosen;
    const auto found = state.index.runs.find(run);
    const auto index =
        found == state.index.runs.end() ? std::nullopt : found->second.series.IndexOf(tag);
    if (!index) return chosen;
    const Series& series = found->second.series.entries()[*index].value;
    const std::span<const Cell> cells = series.outlines[0].cells();
    for (int64_t i = 0; i < count - 1 && !cells.empty(); ++i)
      chosen.push_back(cells[i * cells.size() / (count - 1)].step);
    chosen.push_back(series.extent[0].last);
    chosen.erase(std::ranges::unique(chosen).begin(), chosen.end());
    return chosen;
  });
  HttpReply reply;
  Json json(&reply.body);
  absl::Status status;
  json.Object([&] {
    json.Key("events").Array(steps, [&](int64_t step) {
      const absl::StatusOr<EventPage> page = status.ok() ? FindAtStep(log, run, tag, step) : status;
      status = page.status();
      if (page.ok() && !page->events.empty())
        WriteEvent(page->events[0], page->events[0].values[0], json);
    });
  });
  RETURN_IF_ERROR(status);
  return reply;
}

absl::StatusOr<HttpReply> AnswerMedia(LiveLog& log, Parameters& parameters) {
  const std::string run = Required(parameters, "run");
  const std::string tag = Required(parameters, "tag");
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
    const absl::Duration now = SystemClock().Elapsed();
    json.Key("path").String(log.options().path);
    json.Key("loading").Bool(state.is_loading);
    json.Key("read_bytes").Number(state.index.read_bytes);
    json.Key("listed_bytes").Number(state.index.listed_bytes);
    json.Key("lag_seconds").Number(absl::ToDoubleSeconds(now - state.behind_since.value_or(now)));
    json.Key("values_left_out").Number(state.index.values_left_out);
    if (!state.error.ok()) json.Key("error").String(state.error.message());
    json.Key("notices").Array(state.index.notices,
                              [&](const Notice& notice) { json.String(notice.ToString()); });
    if (daemon != nullptr) WriteDaemonStatus(*daemon, json.Key("daemon"));
  };
  return log.View([&](const LiveLog::State& state) {
    return JsonReply([&](Json& json) { write(state, json); });
  });
}

}  // namespace graphtap
