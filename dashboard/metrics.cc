#include "dashboard/metrics.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "base/text.h"
#include "graphtap/proto/admin.pb.h"
#include "present/scalar_sample.h"

namespace graphtap {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

class Metrics {
 public:
  explicit Metrics(absl::string_view prefix) : prefix_(prefix) {}

  void Counter(const char* name, const char* help, const Labels& labels, auto value) {
    Add(name, help, MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }

  void Gauge(const char* name, const char* help, const Labels& labels, auto value) {
    Add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }

  void Histogram(const char* name, const char* help, const Labels& labels, const Latencies& times,
                 double units_per_second = 1) {
    ClientMetric::Histogram& histogram = Add(name, help, MetricType::Histogram, labels).histogram;
    histogram.sample_sum = times.sum * units_per_second;
    for (size_t i = 0; i < times.counts.size(); ++i) {
      histogram.sample_count += times.counts[i];
      const double bound = i < Latencies::kBounds.size() ? Latencies::kBounds[i] : HUGE_VAL;
      histogram.bucket.push_back({histogram.sample_count, bound * units_per_second});
    }
  }

  std::string Take() {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (auto& [name, family] : families_) all.push_back(std::move(family));
    return prometheus::TextSerializer().Serialize(all) + scalars;
  }

  std::string scalars;

 private:
  ClientMetric& Add(const char* name, const char* help, MetricType type, Labels labels) {
    // One label that is not UTF-8 would fail the whole scrape, and so would two that became alike.
    for (ClientMetric::Label& label : labels) {
      if (!IsValidUtf8(label.value)) label.value = EscapeControls(label.value);
    }
    prometheus::MetricFamily& family = families_[name];
    if (family.metric.empty()) family = {absl::StrCat(prefix_, name), help, type};
    return family.metric.emplace_back(ClientMetric{std::move(labels)});
  }

  const absl::string_view prefix_;
  std::map<absl::string_view, prometheus::MetricFamily> families_;
};

void AddRequestCounters(const std::string& name, const RequestCounts& requests, Metrics& metrics) {
  const auto label_of = [](std::optional<int64_t> version) {
    return version ? absl::StrCat(*version) : "";
  };
  const Labels labels = {{"run", name}};
  // This is there from the start, since Prometheus sees no increase in a series that begins at 1.
  metrics.Counter("nonfinite_replies_total", "Replies that held NaN or infinity.", labels,
                  requests.CountOf(Outcome::kNonFinite));
  if (requests.replies.empty()) return;

  std::map<int, uint64_t> by_http_status;
  for (const auto& [reply, count] : requests.replies) {
    by_http_status[reply.http_status] += count;
    metrics.Counter("replies_total", "Requests, by the model's version and by how they ended.",
                    {{"run", name},
                     {"version", label_of(reply.version)},
                     {"code", absl::StrCat(reply.http_status)},
                     {"status", absl::StatusCodeToString(reply.code)},
                     {"outcome", std::string(OutcomeName(reply.outcome))}},
                    count);
  }
  for (const auto& [status, count] : by_http_status) {
    metrics.Counter("requests_total", "Requests, by HTTP status.",
                    {{"run", name}, {"code", absl::StrCat(status)}}, count);
  }
  for (const auto& [version, times] : requests.reply_times) {
    metrics.Histogram("reply_seconds", "From a request's last byte to the end of its step.",
                      {{"run", name}, {"version", label_of(version)}}, times);
  }
  metrics.Histogram("request_queue_seconds", "From a request's last byte to its step.", labels,
                    requests.queue_times);
  metrics.Histogram("request_run_seconds", "The time of a request's step.", labels,
                    requests.run_times);
}

// A daemon keeps these counts as its jobs run. `graphtap dashboard` takes them from the log.
void AddCounters(const std::string& name, double steps, const RecordCounts& counts,
                 Metrics& metrics) {
  const Labels labels = {{"run", name}};
  metrics.Counter("steps_total", "Steps and requests: one past the run's highest step.", labels,
                  steps);
  metrics.Counter("assert_failures_total", "Failed assertions.", labels, counts.asserts);
  metrics.Counter("numerics_failures_total", "Tensors that held NaN or infinity.", labels,
                  counts.numerics);
  metrics.Counter("step_errors_total", "Steps that failed in another way.", labels, counts.errors);
  metrics.Counter("prints_total", "Recorded prints.", labels, counts.prints);
  metrics.Counter("values_total", "Recorded values of every kind.", labels, counts.values);
  metrics.Counter("dropped_records_total", "Records that a writer had to drop.", labels,
                  counts.dropped);
  AddRequestCounters(name, counts.requests, metrics);
}

// Adds the gauges of a run, and appends its scalars to `scalars`.
void AddRunGauges(const LogIndex& index, const RunSummary& run, std::vector<TagSummary>& scalars,
                  Metrics& metrics) {
  const Labels labels = {{"run", std::string(run.name)}};
  metrics.Gauge("log_bytes", "The size of the run's files.", labels, run.disk_bytes);
  metrics.Gauge("log_files", "The number of the run's files.", labels, run.files);
  size_t nan_scalars = 0;
  for (const TagSummary& tag : index.ListTags(run.name)) {
    if (tag.kind != Kind::kScalar) continue;
    scalars.push_back(tag);
    if (std::isnan(tag.last_value.nearest)) ++nan_scalars;
  }
  metrics.Gauge("nan_scalars", "Scalars whose latest value is NaN.", labels, nan_scalars);
  if (run.extent.micros.is_empty()) return;
  metrics.Gauge("last_record_timestamp_seconds", "The time of the run's newest value.", labels,
                static_cast<double>(run.extent.micros.last) / 1e6);
}

// Past the cap, the scalars that have been quiet the longest are left out.
void AddScalars(std::vector<TagSummary> scalars, size_t max_scalars, Metrics& metrics) {
  const size_t kept = std::min(scalars.size(), max_scalars);
  // Times are compared by the hour. Otherwise series that are all live would take each other's
  // places at every scrape.
  constexpr int64_t kMicrosInAnHour = 3'600'000'000;
  std::ranges::stable_sort(scalars, std::greater(), [](const TagSummary& scalar) {
    return scalar.extent.micros.last / kMicrosInAnHour;
  });
  for (const TagSummary& scalar : std::span(scalars).first(kept)) {
    AppendScalarSample("scalar", "The latest value of a scalar.", scalar.run, scalar.tag,
                       scalar.last_value, metrics.scalars);
  }
  metrics.Gauge("scalars_left_out", "Scalars past the cap, or not shown to this caller.", {},
                scalars.size() - kept);
}

void AddJobMetrics(const proto::JobStatus& job, Metrics& metrics) {
  const Labels labels = {{"run", job.name()}};
  metrics.Gauge("job_healthy", "1 unless graphtap status --check would fail for the job.", labels,
                job.trouble().empty());
  metrics.Gauge("job_queued_requests", "Requests that wait for a worker.", labels, job.queued());
  metrics.Counter("job_failures_total", "Steps and requests that failed.", labels, job.failures());
  metrics.Counter("job_refusals_total", "Requests that were turned away.", labels, job.refusals());
  metrics.Counter("job_bad_rows_total", "Rows that an infeed passed over.", labels, job.bad_rows());
  metrics.Counter("slow_replies_total", "Requests that took longer than the job's slow_after.",
                  labels, job.slow_replies());
  if (job.has_is_canary_rolled_back()) {
    metrics.Gauge("canary_rolled_back", "1 once the job's canary has failed too often.", labels,
                  job.is_canary_rolled_back());
  }
  if (const Latencies times = Latencies::FromProto(job.step_times()); times.sum > 0)
    metrics.Histogram("step_seconds", "The time of a job's own steps.", labels, times);
  AddCounters(job.name(), static_cast<double>(job.next_step()),
              {.values = job.values(),
               .prints = job.prints(),
               .asserts = job.asserts(),
               .numerics = job.numerics_failures(),
               .errors = job.step_errors(),
               .dropped = job.drops(),
               .requests = RequestCounts::FromProto(job.requests())},
              metrics);
}

void AddDiskMetrics(const proto::DiskStatus& disk, Metrics& metrics) {
  metrics.Gauge("disk_free_bytes", "The space left on the logdir's disk.", {}, disk.free_bytes());
  metrics.Gauge("disk_size_bytes", "The size of that disk.", {}, disk.size_bytes());
  metrics.Gauge("disk_healthy", "1 unless that disk is nearly full, or will be within an hour.", {},
                disk.trouble().empty());
}

void AddUploadMetrics(const proto::UploadStatus& upload, Metrics& metrics) {
  metrics.Counter("uploaded_segments_total", "Segments sent to the store.", {}, upload.segments());
  metrics.Counter("uploaded_bytes_total", "Bytes of those segments.", {}, upload.bytes());
  metrics.Counter("upload_failures_total", "Rounds of uploading that failed.", {},
                  upload.failures());
  metrics.Counter("upload_lost_segments_total", "Segments deleted before they were uploaded.", {},
                  upload.lost_segments());
  metrics.Gauge("upload_pending_segments", "Finished segments that the store lacks.", {},
                upload.pending_segments());
  metrics.Gauge("upload_healthy", "1 unless the last try to upload failed.", {},
                upload.error().empty());
}

void AddLogMetrics(const LiveLog::State& state, bool counts_records, size_t max_scalars,
                   Metrics& metrics) {
  metrics.Gauge("follower_lag_seconds", "For how long the follower has had records left to read.",
                {}, absl::ToDoubleSeconds(state.Lag()));
  metrics.Gauge("follower_ready",
                "1 once the log has been read to its end, while it can be listed.", {},
                !state.is_loading && state.error.ok());
  metrics.Counter("follower_read_bytes_total", "Bytes of records that the follower has read.", {},
                  state.counters.read_bytes());
  // Counts that are still being added up would look like a burst of activity.
  if (state.is_loading) return;
  std::vector<TagSummary> scalars;
  for (const RunSummary& run : state.index.ListRuns()) {
    const std::string name(run.name);
    AddRunGauges(state.index, run, scalars, metrics);
    const auto found = state.counters.runs().find(name);
    const LogCounters::Run counted =
        found != state.counters.runs().end() ? found->second : LogCounters::Run();
    metrics.Counter("damaged_bytes_total", "Bytes that a reader had to skip.", {{"run", name}},
                    counted.damaged_bytes);
    metrics.Counter("nonfinite_scalars_total", "Scalars that were NaN or infinite.",
                    {{"run", name}}, counted.records.nonfinite_scalars);
    const double steps = std::max(static_cast<double>(run.extent.steps.last) + 1, 0.0);
    if (counts_records) AddCounters(name, steps, counted.records, metrics);
  }
  AddScalars(std::move(scalars), max_scalars, metrics);
}

// Each tensor is shown by the column that is furthest past its threshold, or nearest to it.
void AddDriftMetrics(const DriftReport& report, bool names_tensors, Metrics& metrics) {
  std::map<std::string, int> drifted;
  std::map<std::pair<std::string, std::string>, const ColumnDrift*> worst;
  for (const ColumnDrift& column : report.columns) {
    drifted[column.job] += column.has_drifted() ? 1 : 0;
    const ColumnDrift*& kept = worst[{column.job, column.tensor}];
    if (kept == nullptr || column.distance / column.threshold > kept->distance / kept->threshold)
      kept = &column;
  }
  for (const JobDrift& job : report.jobs) {
    if (!drifted.contains(job.job)) continue;
    metrics.Gauge("drifted_columns", "Columns whose recent values differ from the week before.",
                  {{"run", job.job}}, drifted[job.job]);
    metrics.Gauge("drift_baseline_age_seconds",
                  "From that baseline's start to the recent windows' end.", {{"run", job.job}},
                  job.recent.until - job.baseline.since);
  }
  if (!names_tensors) return;
  for (const auto& [key, column] : worst) {
    const Labels labels = {{"run", key.first}, {"tensor", key.second}};
    metrics.Gauge("drift_distance", "How far the tensor's worst column has moved.", labels,
                  column->distance);
    metrics.Gauge("drift_threshold", "The distance past which that column has drifted.", labels,
                  column->threshold);
  }
}

// "multi_inference" gives "MultiInference".
std::string ToCamelCase(absl::string_view name) {
  std::string camel;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] != '_')
      camel += i == 0 || name[i - 1] == '_' ? absl::ascii_toupper(name[i]) : name[i];
  }
  return camel;
}

void AddServingMetrics(const proto::JobStatus& job, Metrics& metrics) {
  constexpr double kMicrosPerSecond = 1e6;
  std::map<int, uint64_t> codes;
  std::map<std::string, Latencies> run_times;
  for (const proto::MethodCounts& method : job.methods()) {
    for (const auto& [code, count] : method.codes()) codes[code] += count;
    const std::string api = ToCamelCase(method.method());
    run_times[api].Merge(Latencies::FromProto(method.run_times()));
    // TensorFlow Serving labels a REST request with the method as the path spells it.
    const bool is_grpc = absl::EndsWith(method.protocol(), "grpc");
    metrics.Histogram("request_latency", "The time of a request that succeeded, in microseconds.",
                      {{"model_name", job.name()},
                       {"API", is_grpc ? api : method.method()},
                       {"entrypoint", is_grpc ? "GRPC" : "REST"}},
                      Latencies::FromProto(method.times()), kMicrosPerSecond);
  }
  for (const auto& [code, count] : codes) {
    const std::string status = absl::StatusCodeToString(static_cast<absl::StatusCode>(code));
    metrics.Counter("request_count", "Requests, by their status.",
                    {{"model_name", job.name()}, {"status", status}}, count);
  }
  for (const auto& [api, times] : run_times) {
    metrics.Histogram("runtime_latency", "The time of such a request's step, in microseconds.",
                      {{"model_name", job.name()}, {"API", api}, {"runtime", "TF1"}}, times,
                      kMicrosPerSecond);
  }
}

}  // namespace

std::string FormatServingMetrics(const proto::DaemonStatus& daemon) {
  Metrics metrics(":tensorflow:serving:");
  for (const proto::JobStatus& job : daemon.jobs()) AddServingMetrics(job, metrics);
  return metrics.Take();
}

std::string FormatMetrics(LiveLog& log, const proto::DaemonStatus* daemon, const DriftReport* drift,
                          size_t max_scalars) {
  Metrics metrics("graphtap_");
  if (drift != nullptr) AddDriftMetrics(*drift, /*names_tensors=*/max_scalars > 0, metrics);
  log.View([&](const LiveLog::State& state) {
    AddLogMetrics(state, /*counts_records=*/daemon == nullptr, max_scalars, metrics);
  });
  if (daemon != nullptr) {
    for (const proto::JobStatus& job : daemon->jobs()) AddJobMetrics(job, metrics);
    if (daemon->has_disk()) AddDiskMetrics(daemon->disk(), metrics);
    if (daemon->has_upload()) AddUploadMetrics(daemon->upload(), metrics);
  }
  return metrics.Take();
}

}  // namespace graphtap
