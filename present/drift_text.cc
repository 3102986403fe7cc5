#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "base/local_time.h"
#include "base/text.h"
#include "present/drift_report.h"

namespace graphtap {
namespace {

constexpr size_t kDrawnBins = 32;
constexpr size_t kShownFrequentValues = 4;

std::string DescribeWindows(uint64_t windows, TimeRange range) {
  const auto show = [](double seconds) {
    const absl::Time time = absl::UnixEpoch() + absl::Seconds(seconds);
    return absl::FormatTime("%Y-%m-%d %H:%M:%S", time + LocalOffset(time), absl::UTCTimeZone());
  };
  return absl::StrCat(windows, " window(s) from ", show(range.since), " to ", show(range.until));
}

using DrawnBins = std::array<int, kDrawnBins>;

// Each percentile stands for an equal share of the values.
DrawnBins CountInBins(const ColumnView& view, double low, double high) {
  DrawnBins bins{};
  for (const double value : view.percentiles) {
    const double place = high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;
    ++bins[static_cast<size_t>(std::clamp(place * kDrawnBins, 0.0, kDrawnBins - 1.0))];
  }
  return bins;
}

std::string DescribeView(const ColumnView& view) {
  std::string text;
  if (const std::vector<double>& at = view.percentiles; !at.empty())
    absl::StrAppendFormat(&text, "5%% %.4g, median %.4g, 95%% %.4g, ", at[5], at[50], at[95]);
  if (view.distinct > 0) absl::StrAppend(&text, "about ", view.distinct, " distinct, ");
  for (size_t i = 0; i < std::min(view.frequent.size(), kShownFrequentValues); ++i) {
    absl::StrAppendFormat(&text, "'%s' %.0f%%, ", EscapeControls(view.frequent[i].value),
                          100 * view.frequent[i].share);
  }
  if (view.missing > 1e-9) absl::StrAppendFormat(&text, "%.3g%% missing, ", 100 * view.missing);
  if (view.nonfinite > 0) absl::StrAppendFormat(&text, "%.3g%% not finite, ", 100 * view.nonfinite);
  return absl::StrCat(text, view.rows, " rows");
}

// Draws both histograms over the same range of values, one above the other.
void AppendViews(const ColumnDrift& column, std::string& out) {
  constexpr std::array kBars = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::array views = {&column.baseline, &column.recent};
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const ColumnView* const view : views) {
    if (view->percentiles.empty()) continue;
    low = std::min(low, view->percentiles[1]);
    high = std::max(high, view->percentiles[99]);
  }
  const std::array bins = {CountInBins(*views[0], low, high), CountInBins(*views[1], low, high)};
  for (size_t side = 0; side < views.size(); ++side) {
    const int tallest = std::ranges::max(bins[side]);
    out += side == 0 ? "    baseline  " : "    recent    ";
    for (size_t i = 0; i < kDrawnBins && tallest > 0; ++i)
      out += kBars[(bins[side][i] * 8 + tallest - 1) / tallest];
    absl::StrAppend(&out, tallest > 0 ? "  " : "", DescribeView(*views[side]), "\n");
  }
}

void AppendColumn(const ColumnDrift& column, std::string& out) {
  constexpr std::array kRoles = {"input", "tensor", "output"};
  constexpr std::array kMeasures = {"its values", "its frequent values", "its missing share",
                                    "its share of NaNs and infinities"};
  absl::StrAppendFormat(&out, "  %s %s: distance %.3f in %s, threshold %.3f\n",
                        kRoles[static_cast<size_t>(column.role)], EscapeControls(column.Label()),
                        column.distance, kMeasures[static_cast<size_t>(column.measure)],
                        column.threshold);
  AppendViews(column, out);
}

void AppendJob(const DriftReport& report, const JobDrift& job, size_t max_columns,
               std::string& out) {
  if (!job.job.empty()) absl::StrAppend(&out, EscapeControls(job.job), ": ");
  if (job.recent_windows == 0 || job.baseline_windows == 0) {
    absl::StrAppend(&out, "no ", job.recent_windows == 0 ? "recent" : "baseline", " profile\n");
    return;
  }
  absl::StrAppend(&out, DescribeWindows(job.recent_windows, job.recent), "\n  against ",
                  DescribeWindows(job.baseline_windows, job.baseline),
                  job.has_same_hours ? ", at the same times of day\n" : "\n");
  for (const std::string& tensor : job.tensors_without_baseline)
    absl::StrAppend(&out, "  The baseline has no column of ", EscapeControls(tensor), "\n");
  std::vector<const ColumnDrift*> columns;
  for (const ColumnDrift& column : report.columns) {
    if (column.job == job.job) columns.push_back(&column);
  }
  const size_t drifted = std::ranges::count_if(columns, &ColumnDrift::has_drifted);
  if (drifted == 0) {
    absl::StrAppend(&out, "  None of ", columns.size(), " column(s) has drifted.",
                    columns.empty() ? "\n" : " This one moved most:\n");
    if (!columns.empty()) AppendColumn(*columns[0], out);
    return;
  }
  absl::StrAppend(&out, "  ", drifted, " of ", columns.size(), " column(s) have drifted:\n");
  for (size_t i = 0; i < std::min(drifted, max_columns); ++i) AppendColumn(*columns[i], out);
  if (drifted > max_columns) absl::StrAppend(&out, "  and ", drifted - max_columns, " more\n");
  const ColumnDrift& earliest = *report.FindEarliest(job.job);
  absl::StrAppend(&out, "  The earliest in the graph is ", EscapeControls(earliest.Label()), "\n");
  for (const absl::string_view line : absl::StrSplit(earliest.source, '\n', absl::SkipEmpty()))
    absl::StrAppend(&out, "    ", EscapeControls(line), "\n");
}

}  // namespace

std::string DescribeDrift(const DriftReport& report, size_t max_columns) {
  std::string out;
  for (const JobDrift& job : report.jobs) AppendJob(report, job, max_columns, out);
  return out;
}

}  // namespace graphtap
