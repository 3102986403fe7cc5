#include "base/overloaded.h"
#include "graphtap/proto/profile.pb.h"
#include "present/drift_report.h"
#include "present/json.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

void AddColumnName(const ColumnDrift& column, Json& json) {
  json.Key("tensor").String(column.tensor);
  json.Key("column");
  std::visit(
      Overloaded{[&](std::monostate) { json.Null(); }, [&](int index) { json.Number(index); },
                 [&](const std::string& feature) { json.String(feature); }},
      column.column);
  json.Key("role").String(std::array{"input", "inner", "output"}[static_cast<size_t>(column.role)]);
}

void AddDistance(const ColumnDistance& found, Json& json) {
  constexpr std::array kMeasures = {"values", "frequencies", "missing", "nonfinite"};
  json.Key("distance").Number(found.distance);
  json.Key("threshold").Number(found.threshold);
  json.Key("drifted").Bool(found.has_drifted());
  json.Key("measure").String(kMeasures[static_cast<size_t>(found.measure)]);
}

void AddView(const ColumnView& view, Json& json) {
  json.Key("rows").Number(view.rows);
  json.Key("missing").Number(view.missing);
  json.Key("nonfinite").Number(view.nonfinite);
  if (!view.percentiles.empty()) {
    json.Key("percentiles").Array(view.percentiles, [&](double value) {
      json.Number(Number(value, 0, /*is_float32=*/static_cast<float>(value) == value));
    });
  }
  if (view.distinct == 0) return;
  json.Key("distinct").Number(view.distinct);
  json.Key("frequent").Array(view.frequent, [&](const ColumnView::Frequent& frequent) {
    json.Object([&] {
      json.Key("value").String(frequent.value);
      json.Key("share").Number(frequent.share);
    });
  });
}

void AddTimeRange(TimeRange range, Json& json) {
  json.Key("since").Number(range.since);
  json.Key("until").Number(range.until);
}

void AddJobDrift(const DriftReport& report, const JobDrift& job, Json& json) {
  const auto add_side = [&](const char* key, uint64_t windows, TimeRange range) {
    json.Key(key).Object([&] {
      json.Key("windows").Number(windows);
      if (windows > 0) AddTimeRange(range, json);
    });
  };
  json.Key("job").String(job.job);
  add_side("recent", job.recent_windows, job.recent);
  add_side("baseline", job.baseline_windows, job.baseline);
  json.Key("without_baseline").Array(job.tensors_without_baseline, [&](const std::string& name) {
    json.String(name);
  });
  json.Key("same_hours").Bool(job.has_same_hours);
  if (const ColumnDrift* const earliest = report.FindEarliest(job.job)) {
    json.Key("earliest").Object([&] {
      AddColumnName(*earliest, json);
      if (!earliest->source.empty()) json.Key("source").String(earliest->source);
    });
  }
}

void WriteSpread(const proto::Comparison::Spread& spread, Json& json) {
  json.Object([&] {
    json.Key("median").Number(spread.median());
    json.Key("p90").Number(spread.p90());
    json.Key("p99").Number(spread.p99());
    json.Key("max").Number(spread.max());
  });
}

void AddParting(const proto::Comparison::Parting& parting, Json& json) {
  if (parting.tensor().empty()) return;
  json.Key("first_tensor").String(parting.tensor());
  if (!parting.source().empty()) json.Key("source").String(parting.source());
}

}  // namespace

void AddDriftReport(const DriftReport& report, size_t columns_with_views, Json& json) {
  json.Key("tensors").Array(report.columns, [&](const ColumnDrift& column) {
    json.Object([&] {
      AddColumnName(column, json);
      AddDistance(column, json);
      json.Key("job").String(column.job);
      if (static_cast<size_t>(&column - report.columns.data()) >= columns_with_views) return;
      json.Key("baseline").Object([&] { AddView(column.baseline, json); });
      json.Key("recent").Object([&] { AddView(column.recent, json); });
      if (column.history.empty()) return;
      json.Key("history").Array(column.history, [&](const ColumnDrift::Past& past) {
        json.Object([&] {
          AddTimeRange(past.range, json);
          AddDistance(past, json);
        });
      });
    });
  });
  json.Key("jobs").Array(report.jobs, [&](const JobDrift& job) {
    json.Object([&] { AddJobDrift(report, job, json); });
  });
}

void AddProfile(absl::string_view serialized, Json& json) {
  proto::Profile profile;
  if (!ParseMessage(serialized, profile)) return;
  if (profile.has_version()) json.Key("version").Number(profile.version());
  json.Key("steps").Number(profile.steps());
  if (profile.steps() > 0) AddTimeRange({profile.start_time(), profile.end_time()}, json);
  json.Key("tensors").Array(ViewProfile(serialized), [&](const ColumnDrift& column) {
    json.Object([&] {
      AddColumnName(column, json);
      AddView(column.recent, json);
    });
  });
}

void AddComparison(const proto::Comparison& comparison, Json& json) {
  json.Key("candidate").String(comparison.candidate());
  json.Key("requests").Number(comparison.requests());
  json.Key("skipped").Number(comparison.skipped());
  json.Key("differing").Number(comparison.differing());
  json.Key("new_failures").Number(comparison.new_failures());
  json.Key("new_nans").Number(comparison.new_nans());
  json.Key("mended_failures").Number(comparison.mended_failures());
  if (comparison.has_latency_ratio()) json.Key("latency_ratio").Number(comparison.latency_ratio());
  AddParting(comparison.parting(), json);
  json.Key("outputs").Array(comparison.outputs(), [&](const proto::Comparison::Output& output) {
    json.Object([&] {
      json.Key("name").String(output.name());
      json.Key("differing").Number(output.differing());
      if (output.has_error()) WriteSpread(output.error(), json.Key("error"));
      if (output.has_relative_error())
        WriteSpread(output.relative_error(), json.Key("relative_error"));
      json.Key("rows").Number(output.rows());
      json.Key("changed_top_classes").Number(output.changed_top_classes());
    });
  });
  json.Key("worst").Array(comparison.worst(), [&](const proto::Comparison::Request& request) {
    json.Object([&] {
      json.Key("request_id").String(request.id());
      json.Key("problem").String(request.problem());
      AddParting(request.parting(), json);
    });
  });
}

}  // namespace graphtap
