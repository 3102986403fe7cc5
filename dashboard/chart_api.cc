#include "dashboard/chart_api.h"

#include "base/status.h"
#include "base/units.h"
#include "dashboard/json_reply.h"
#include "present/drift_report.h"
#include "present/long_csv.h"

namespace graphtap {
namespace {

constexpr size_t kMaxCsvBytes = 128 * kMiB;
constexpr size_t kDriftColumnsWithViews = 12;
constexpr size_t kDriftHistorySlices = 56;

void WritePosition(const ChartPoint& point, Json& json) {
  json.Key("step").Number(point.step);
  json.Key("wall_time").Number(point.wall_time);
}

void WritePoint(const ChartPoint& point, bool is_scalar, Json& json) {
  WritePosition(point, json);
  if (!is_scalar) return;
  json.Key("value").Number(point.mean);
  if (point.smoothed) json.Key("smoothed").Number(*point.smoothed);
  if (point.count == 1) return;
  json.Key("count").Number(point.count);
  if (point.nonfinite > 0) json.Key("nonfinite").Number(point.nonfinite);
  if (point.nonfinite == point.count) return;
  json.Key("min").Number(point.min);
  json.Key("max").Number(point.max);
}

void WriteSeries(const ChartSeries& series, const std::string& tag, Json& json) {
  const auto write_line = [&](const std::vector<ChartPoint>& points) {
    json.Array(points, [&](const ChartPoint& point) {
      json.Object([&] { WritePoint(point, series.is_scalar, json); });
    });
  };
  json.Key("run").String(series.run);
  json.Key("tag").String(tag);
  json.Key("exact").Bool(series.is_exact);
  json.Key("points");
  write_line(series.points);
  json.Key("earlier_attempts").Array(series.earlier_attempts, write_line);
  json.Key("failures").Array(series.failures, [&](const ChartPoint& point) {
    json.Object([&] {
      WritePosition(point, json);
      json.Key("count").Number(point.count);
    });
  });
}

void WriteTrafficBucket(const Traffic::Bucket& bucket, Json& json) {
  json.Key("wall_time").Number(static_cast<double>(bucket.start_micros) / 1e6);
  json.Key("requests").Number(bucket.requests);
  json.Key("failures").Number(bucket.failures);
  for (size_t i = 0; i < bucket.seconds.size(); ++i)
    json.Key(std::array{"p50", "p90", "p99"}[i]).Number(bucket.seconds[i]);
}

AxisRange ReadStepRange(Parameters& parameters) {
  return {parameters.Integer("from").value_or(INT64_MIN),
          parameters.Integer("to").value_or(INT64_MAX)};
}

AxisRange ReadTimeRange(Parameters& parameters) {
  const auto [from, to] = parameters.Times("from", "to");
  AxisRange range = AxisRange::All();
  if (std::isfinite(from)) range.first = ToMicros(from);
  // The last moment of a day must not be rounded up to the next day's first.
  if (std::isfinite(to)) range.last = std::min(ToMicros(to), ToMicros(std::floor(to)) + 999'999);
  return range;
}

}  // namespace

absl::StatusOr<HttpReply> AnswerSeries(LiveLog& log, Parameters& parameters) {
  ChartQuery query{.tag = parameters.Required("tag"), .runs = parameters.All("run")};
  const bool is_time = parameters.Choice("axis", {"step", "time"}) == 1;
  query.axis = is_time ? Axis::kTime : Axis::kStep;
  query.range = is_time ? ReadTimeRange(parameters) : ReadStepRange(parameters);
  if (query.range.is_empty()) parameters.Reject("to", "must not be less than from");
  query.width = parameters.Integer("width", 1, kMaxChartWidth).value_or(query.width);
  query.smoothing = parameters.Real("smoothing");
  RETURN_IF_ERROR(parameters.Finish());

  ASSIGN_OR_RETURN(const Chart chart, log.QueryChart(query));
  return JsonReply([&](Json& json) {
    json.Key("bucket").Number(static_cast<double>(chart.bucket_width) * (is_time ? 1e-6 : 1));
    json.Key("series").Array(chart.series, [&](const ChartSeries& series) {
      json.Object([&] { WriteSeries(series, query.tag, json); });
    });
  });
}

absl::StatusOr<HttpReply> AnswerScalarsCsv(LiveLog& log, Parameters& parameters) {
  ReadOptions options = log.MakeReadOptions();
  options.filter = parameters.ReadFilter();
  options.filter.kinds = {Kind::kScalar};
  RETURN_IF_ERROR(parameters.Finish());
  ASSIGN_OR_RETURN(const LogListing listing, ListLog(log.options().path, options));
  HttpReply reply{200, std::string(LongCsv::kHeader), "text/csv; charset=utf-8"};
  LongCsv csv;
  const auto append = [&](const Batch& batch) {
    for (const Notice& notice : batch.notices) {
      if (notice.type == Notice::Type::kUnreadable)
        return absl::UnavailableError(notice.ToString());
    }
    csv.SetRun(batch.run);
    for (const Value& value : batch.values) csv.Append(value, reply.body);
    if (reply.body.size() <= kMaxCsvBytes) return absl::OkStatus();
    return InvalidArgument("that is over ", kMaxCsvBytes / kMiB, " MiB; use graphtap export");
  };
  for (const LogRun& run : listing.runs) RETURN_IF_ERROR(ReadRun(run, options, append));
  return reply;
}

absl::StatusOr<HttpReply> AnswerTraffic(LiveLog& log, Parameters& parameters) {
  const TrafficQuery query{
      .runs = parameters.All("run"),
      .micros = ReadTimeRange(parameters),
      .bucket_micros = parameters.Integer("bucket", 1, 365 * 86400).value_or(60) * 1'000'000};
  if (query.micros.first == INT64_MIN) parameters.Reject("from", "is missing");
  if (query.micros.last == INT64_MAX) parameters.Reject("to", "is missing");
  RETURN_IF_ERROR(parameters.Finish());
  ASSIGN_OR_RETURN(const Traffic traffic, log.QueryTraffic(query));
  return JsonReply([&](Json& json) {
    json.Key("versions").Array(traffic.versions, [&](const auto& entry) {
      json.Object([&] {
        json.Key("job").String(entry.first.first);
        if (entry.first.second) json.Key("version").Number(*entry.first.second);
        json.Key("buckets").Array(entry.second, [&](const Traffic::Bucket& bucket) {
          json.Object([&] { WriteTrafficBucket(bucket, json); });
        });
      });
    });
    if (traffic.unread_before_micros)
      json.Key("unread_before").Number(*traffic.unread_before_micros / 1'000'000);
  });
}

absl::StatusOr<HttpReply> AnswerDrift(LiveLog& log, Parameters& parameters) {
  ReadOptions options = log.MakeReadOptions();
  options.filter.runs = parameters.All("run");
  DriftQuery query{.now = ToWallTime(SystemClock().Now()), .tensors = parameters.All("tensor")};
  const auto [since, until] = parameters.Times("since", "until");
  if (std::isfinite(since)) query.recent = {since, until};
  if (std::isfinite(until) && !query.recent) parameters.Reject("until", "needs since");
  RETURN_IF_ERROR(parameters.Finish());

  const ProfileSource source = ProfilesOfLog(log.options().path, std::move(options));
  ASSIGN_OR_RETURN(DriftReport report, FindDrift(source, query));
  TimeRange shown{HUGE_VAL, -HUGE_VAL};
  for (const JobDrift& job : report.jobs) {
    if (job.recent_windows > 0 && job.baseline_windows > 0)
      shown = {std::min(shown.since, job.baseline.since), std::max(shown.until, job.recent.until)};
  }
  if (!report.columns.empty()) {
    shown.until += 1e-3;  // A window of one step is at the very end.
    const size_t count = std::min(report.columns.size(), kDriftColumnsWithViews);
    RETURN_IF_ERROR(AddDriftHistory(source, query, shown, kDriftHistorySlices,
                                    std::span(report.columns).first(count)));
  }
  return JsonReply([&](Json& json) { AddDriftReport(report, kDriftColumnsWithViews, json); });
}

}  // namespace graphtap
