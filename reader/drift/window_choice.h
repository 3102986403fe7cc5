// Which windows are compared with which. Choosing needs only their heads, so the sketches of the
// others are never parsed.
#pragma once

#include <map>

#include "reader/drift/merged_windows.h"

namespace graphtap {

struct WindowHead {
  static std::optional<WindowHead> Of(absl::string_view serialized);

  double middle() const { return (time.since + time.until) / 2; }

  std::string job;
  std::optional<int64_t> version;
  TimeRange time;
  double period_seconds = 0;
  bool has_values = false;
};

// One comparison for one job.
struct WindowPair {
  bool IsRecent(const WindowHead& head) const;
  bool IsBaseline(const WindowHead& head) const;

  std::string job;
  std::string baseline_job;
  TimeRange recent_range;
  TimeRange baseline_range;
  std::vector<int64_t> versions;
  bool shares_source = true;
  std::optional<TimeRange> hours;  // If this is set, the baseline is only of these times of day.

  MergedWindows recent;
  MergedWindows baseline;
};

// Returns a pair for each job and each of the ranges, with its windows merged. No range stands for
// the query's default.
absl::StatusOr<std::vector<WindowPair>> MergePairs(const ProfileSource& source,
                                                   const DriftQuery& query,
                                                   std::span<const std::optional<TimeRange>> ranges,
                                                   ColumnChoice is_wanted);

}  // namespace graphtap
