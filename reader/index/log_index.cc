#include "graphtap/reader/log_index.h"

#include "reader/index/chart_query.h"
#include "reader/index/event_query.h"
#include "reader/index/index_data.h"
#include "reader/index/traffic_query.h"

namespace graphtap {
namespace {

TagSummary SummarizeTag(const std::string& run, const NameTable<Series>::Entry& entry) {
  TagSummary summary = entry.value.summary;
  summary.run = run;
  summary.tag = entry.name;
  if (summary.kind != Kind::kScalar) return summary;
  Cell all;
  for (const Cell& cell : entry.value.outline(Axis::kStep).cells()) all.Merge(cell);
  const ChartPoint point = all.ToPoint(entry.value.is_float32);
  if (point.count > point.nonfinite) summary.extremes = {point.min, point.max};
  return summary;
}

}  // namespace

LogIndex::LogIndex() : data_(std::make_unique<IndexData>()) {}
LogIndex::LogIndex(LogIndex&&) noexcept = default;
LogIndex& LogIndex::operator=(LogIndex&&) noexcept = default;
LogIndex::~LogIndex() = default;

void LogIndex::Add(const Batch& batch) { data_->Add(batch); }

bool LogIndex::Reconcile(const LogListing& listing) { return data_->Reconcile(listing); }

const IndexStatus& LogIndex::status() const { return data_->status; }

std::vector<RunSummary> LogIndex::ListRuns() const {
  std::vector<RunSummary> all;
  for (const auto& [name, run] : data_->runs) {
    RunSummary& summary = all.emplace_back(run.summary);
    summary.name = name;
    summary.tags = std::ranges::count_if(
        run.series.entries(), [](const auto& entry) { return entry.value.summary.count > 0; });
    summary.failures = run.failures.summary.count;
  }
  return all;
}

std::vector<TagSummary> LogIndex::ListTags(absl::string_view run) const {
  const auto found = data_->runs.find(std::string(run));
  if (found == data_->runs.end()) return {};
  std::vector<TagSummary> all;
  all.reserve(found->second.series.entries().size());
  for (const auto& entry : found->second.series.entries()) {
    if (entry.value.summary.count > 0) all.push_back(SummarizeTag(found->first, entry));
  }
  return all;
}

std::optional<TagSummary> LogIndex::FindTag(absl::string_view run, absl::string_view tag) const {
  const auto found = data_->runs.find(std::string(run));
  if (found == data_->runs.end()) return std::nullopt;
  const std::optional<size_t> index = found->second.series.IndexOf(tag);
  if (!index) return std::nullopt;
  return SummarizeTag(found->first, found->second.series.entries()[*index]);
}

std::vector<TagSummary> LogIndex::ListTagsChangedSince(uint64_t version) const {
  std::vector<TagSummary> changed;
  for (const auto& [name, run] : data_->runs) {
    if (run.version <= version) continue;
    for (const auto& entry : run.series.entries()) {
      if (entry.value.version > version) changed.push_back(SummarizeTag(name, entry));
    }
  }
  return changed;
}

std::vector<int64_t> LogIndex::SampleSteps(absl::string_view run, absl::string_view tag,
                                           size_t count) const {
  const auto found = data_->runs.find(std::string(run));
  if (found == data_->runs.end() || count == 0) return {};
  const std::optional<size_t> index = found->second.series.IndexOf(tag);
  if (!index) return {};
  const Series& series = found->second.series.entries()[*index].value;
  const std::span<const Cell> cells = series.outline(Axis::kStep).cells();
  std::vector<int64_t> steps;
  for (size_t i = 0; i < count - 1 && !cells.empty(); ++i)
    steps.push_back(cells[i * cells.size() / (count - 1)].step);
  steps.push_back(series.summary.extent.steps.last);
  steps.erase(std::ranges::unique(steps).begin(), steps.end());
  return steps;
}

std::unique_ptr<PreparedQuery<Chart>> LogIndex::PrepareChart(ChartQuery query) const {
  return PrepareChartQuery(*data_, std::move(query));
}

std::unique_ptr<PreparedQuery<EventPage>> LogIndex::PrepareEvents(EventQuery query) const {
  return PrepareEventQuery(*data_, std::move(query));
}

std::unique_ptr<PreparedQuery<Traffic>> LogIndex::PrepareTraffic(TrafficQuery query) const {
  return PrepareTrafficQuery(*data_, std::move(query));
}

}  // namespace graphtap
