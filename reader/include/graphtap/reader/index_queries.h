// The questions that a LogIndex answers with the help of the files, and their answers.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "graphtap/base/file_system.h"
#include "graphtap/reader/batch.h"
#include "graphtap/reader/filter.h"
#include "graphtap/reader/log_reader.h"

namespace graphtap {

// A position on the time axis is in microseconds since 1970.
enum class Axis : uint8_t { kStep, kTime };

// Returns the position of a wall time on the time axis.
int64_t ToMicros(double wall_time);

// A range of positions on one axis. Both ends count, and the default range is empty.
struct AxisRange {
  static AxisRange All() { return {INT64_MIN, INT64_MAX}; }

  bool is_empty() const { return first > last; }
  bool Contains(int64_t position) const { return first <= position && position <= last; }
  bool Overlaps(const AxisRange& other) const { return !Intersect(other).is_empty(); }
  AxisRange Intersect(const AxisRange& other) const {
    return {std::max(first, other.first), std::min(last, other.last)};
  }

  // Widens the range so that it contains `other`.
  void Include(const AxisRange& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }

  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;
};

inline constexpr size_t kMaxRunsInAChart = 64;
inline constexpr int64_t kMaxChartWidth = 4096;

// Asks for the values of one tag, in as much detail as a chart of that width can show.
struct ChartQuery {
  std::string tag;
  std::vector<std::string> runs;  // Names, not patterns. None means all that have the tag.
  Axis axis = Axis::kStep;
  AxisRange range = AxisRange::All();
  size_t width = 1000;  // In pixels, from 1 to kMaxChartWidth.

  // The weight of TensorBoard's debiased moving average, from 0 to under 1.
  std::optional<double> smoothing;
};

// One value, or all the values in one bucket of the axis.
struct ChartPoint {
  int64_t step = 0;  // The step and the time are those of the value with the lowest step.
  double wall_time = 0;
  uint64_t count = 0;
  uint64_t nonfinite = 0;  // How many of the values are NaN or infinite.

  // These three are of the finite values. If there is none, only `mean` has a meaning: it is a NaN
  // or an infinity that the bucket holds.
  Number mean;
  Number min;
  Number max;

  // The moving average at the value with the lowest step. It is of every value up to that one, so
  // it does not depend on the query's range or width.
  std::optional<double> smoothed;
};

// What one run gives to a chart.
struct ChartSeries {
  std::string run;
  bool is_scalar = false;  // If not, the points only say where the values are.
  bool is_exact = false;   // Each point is one value. That is so if there are no more than pixels.
  std::vector<ChartPoint> points;
  std::vector<ChartPoint> failures;  // Where IsFailure() holds, in buckets of about 16 pixels.

  // If a run goes back to an earlier step, what it had from that step on moves from `points` to one
  // of these lines. That is only on the step axis.
  std::vector<std::vector<ChartPoint>> earlier_attempts;
};

struct Chart {
  int64_t bucket_width = 1;  // A power of two, and no wider than a pixel.
  std::vector<ChartSeries> series;
};

// The position of a value among all those of a log, in order of time. It depends only on the files,
// so it stays valid across indexes and restarts.
struct EventPosition {
  // `file` is the Batch::file that the value came in.
  static EventPosition Of(const std::string& file, const Value& value);

  // These convert to and from text that is safe in a URL.
  static absl::StatusOr<EventPosition> Parse(absl::string_view cursor);
  std::string ToCursor() const;

  auto operator<=>(const EventPosition&) const = default;

  int64_t micros = 0;
  std::string file;
  uint64_t record_offset = 0;
  uint64_t offset_in_record = 0;
};

// Asks for one page of values, in order of time across runs.
struct EventQuery {
  Filter filter;
  bool is_newest_first = false;
  std::optional<EventPosition> after;  // The `next` of the page before.
  size_t limit = 100;
  SummaryPlaces summaries;
};

// A page is short, or even empty, if it has taken a few seconds or 16 MiB. Only `next` says whether
// there is more.
struct EventPage {
  std::vector<Batch> events;          // Each batch has one value.
  std::optional<EventPosition> next;  // Nothing on the last page.
};

inline constexpr int64_t kMaxTrafficBuckets = 1000;

// Asks for the served requests, in buckets of time that start at multiples of their width.
struct TrafficQuery {
  std::vector<std::string> runs;  // Patterns. None means all.
  AxisRange micros;               // It is widened to whole buckets.
  int64_t bucket_micros = 1;
};

struct Traffic {
  struct Bucket {
    int64_t start_micros = 0;
    uint64_t requests = 0;
    uint64_t failures = 0;
    std::vector<double> seconds;  // The median, p90 and p99 of the time to a reply.
  };

  // By job and version, the newest first. A job is the last part of a run's name, so the hosts of a
  // fleet count together.
  std::map<std::pair<std::string, std::optional<int64_t>>, std::vector<Bucket>> versions;

  // A query ends after a few seconds. Any buckets before this time are then left to another.
  std::optional<int64_t> unread_before_micros;
};

// A query that has copied what it needs from an index, and has only the files left to read. It no
// longer refers to the index, so a lock on that need not be held while the disk is waited for.
template <typename Answer>
class PreparedQuery {
 public:
  virtual ~PreparedQuery() = default;

  // Call this once, with the path that the indexed batches were read from.
  virtual absl::StatusOr<Answer> Run(const std::string& path, FileSystem& files) = 0;
};

}  // namespace graphtap
