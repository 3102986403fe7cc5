// Compares a model's recent tensors with earlier ones, by the profiles that its job recorded.
// docs/drift.md explains the distances and their thresholds.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "graphtap/reader/log_reader.h"

namespace graphtap {

// In seconds since 1970. A window is in the range that has its middle.
struct TimeRange {
  bool Contains(double time) const { return time >= since && time < until; }

  double since = -HUGE_VAL;
  double until = HUGE_VAL;
};

// Shows each serialized Profile that was recorded from a time on, a run's in their order. It is
// called several times for one question.
using ProfileSource =
    std::function<absl::Status(double since, absl::FunctionRef<void(absl::string_view)>)>;

// Of the options' filter, only `runs` counts. `notify` hears each notice once. A file that cannot
// be read is an error.
ProfileSource ProfilesOfLog(std::string path, ReadOptions options,
                            std::function<void(const Notice&)> notify = nullptr);

struct DriftQuery {
  double now = 0;

  // By default, the last six windows of each job, which usually make an hour.
  std::optional<TimeRange> recent;

  // By default, the week before `recent`, or else all of `baseline_source`.
  std::optional<TimeRange> baseline;
  ProfileSource baseline_source;  // If the baseline is not in the same log.

  // Shell patterns for "TENSOR" or "TENSOR:COLUMN". No `tensors` means all.
  std::vector<std::string> tensors;
  std::vector<std::string> ignored;

  std::vector<int64_t> versions;  // Those of the recent windows. None means all.

  // The threshold for samples of any size is at least this.
  double min_distance = 0.1;
};

// One column's values over some windows.
struct ColumnView {
  struct Frequent {
    std::string value;  // An integer, a word, or "#" and the hash of a word that was not kept.
    double share = 0;
  };

  uint64_t rows = 0;
  double missing = 0;  // These two are shares.
  double nonfinite = 0;
  std::vector<double> percentiles;  // From the 0th to the 100th, if there are numbers.
  double distinct = 0;              // These two are for integers and strings.
  std::vector<Frequent> frequent;
};

struct ColumnDistance {
  enum class Measure : uint8_t { kValues, kFrequencies, kMissing, kNonFinite };

  bool has_drifted() const { return distance > threshold; }

  Measure measure =
      Measure::kValues;  // The one that came nearest its threshold, or passed it most.
  double distance = 0;   // From 0 to 1.
  double threshold = 1;
};

struct ColumnDrift : ColumnDistance {
  enum class Role : uint8_t { kInput, kInner, kOutput };

  struct Past : ColumnDistance {
    TimeRange range;
  };

  // Returns "TENSOR" or "TENSOR:COLUMN".
  std::string Label() const;

  std::string job;
  std::string tensor;
  std::variant<std::monostate, int, std::string> column;  // All, an index or a feature.
  Role role = Role::kInput;
  int order = 0;
  std::string source;
  ColumnView baseline;
  ColumnView recent;
  size_t compared_columns = 1;  // Of its job. The threshold allows for that many chances.
  std::vector<Past> history;    // Only from AddDriftHistory().
};

// What was compared for one job, over all the hosts that run it.
struct JobDrift {
  std::string job;
  uint64_t recent_windows = 0;
  uint64_t baseline_windows = 0;
  TimeRange recent;  // These two are from the first step of the windows to the last.
  TimeRange baseline;
  bool has_same_hours = false;  // The baseline is only of the recent windows' times of day.
  std::vector<std::string> tensors_without_baseline;
};

struct DriftReport {
  // Returns the drifted column of a job that its graph computes first, or null.
  const ColumnDrift* FindEarliest(const std::string& job) const;

  std::vector<JobDrift> jobs;
  std::vector<ColumnDrift> columns;  // The drifted ones first, and then by distance.
};

absl::StatusOr<DriftReport> FindDrift(const ProfileSource& source, const DriftQuery& query);

// For each of `columns`, compares each of `slices` equal parts of `range` with its own baseline.
absl::Status AddDriftHistory(const ProfileSource& source, const DriftQuery& query, TimeRange range,
                             size_t slices, std::span<ColumnDrift> columns);

// Returns a serialized Profile for each job, with all its windows in `range` merged.
absl::StatusOr<std::vector<std::string>> MergeProfiles(const ProfileSource& source,
                                                       TimeRange range);

// Returns the view of each column of one serialized Profile, as the columns' `recent`.
std::vector<ColumnDrift> ViewProfile(absl::string_view serialized);

}  // namespace graphtap
