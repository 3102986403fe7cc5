#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "graphtap/reader/index_queries.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

struct IndexData;

// Where some values lie on both axes.
struct AxisRanges {
  AxisRange& operator[](Axis axis) { return axis == Axis::kStep ? steps : micros; }
  const AxisRange& operator[](Axis axis) const { return axis == Axis::kStep ? steps : micros; }

  void Include(const AxisRanges& other) {
    steps.Include(other.steps);
    micros.Include(other.micros);
  }

  AxisRange steps;
  AxisRange micros;
};

// The names in these two summaries are valid until the index next changes.
struct RunSummary {
  absl::string_view name;
  AxisRanges extent;
  uint64_t tags = 0;
  uint64_t values = 0;
  uint64_t prints = 0;
  uint64_t requests = 0;
  uint64_t failures = 0;  // Values for which IsFailure() holds.
  uint64_t dropped = 0;   // Records that the writer had to drop.
  uint64_t damaged_bytes = 0;

  // These two come from the last listing.
  uint64_t files = 0;
  uint64_t disk_bytes = 0;
};

struct TagSummary {
  absl::string_view run;
  absl::string_view tag;
  Kind kind = Kind::kOther;  // As in TensorBoard, the first value decides. Others are not counted.
  uint64_t count = 0;
  AxisRanges extent;
  int64_t last_step = 0;
  double last_wall_time = 0;
  Number last_value;                                  // Only of a scalar.
  std::optional<std::pair<Number, Number>> extremes;  // Of a scalar's finite values.
};

struct IndexStatus {
  uint64_t version = 0;          // Rises with each change.
  uint64_t read_bytes = 0;       // The size of the records that were added.
  uint64_t listed_bytes = 0;     // The size of the files in the last listing.
  uint64_t values_left_out = 0;  // Their tags were over 1 KiB, or came after the first 100,000.
  std::deque<Notice> notices;    // The last 100.
};

// Keeps, in bounded memory, what it takes to chart and search a log of any size: counts, an outline
// of each tag's values, and where in the files to look for more detail. Not thread-safe.
//
//   LogIndex index;
//   for (Batch batch; reader->Next(batch);) index.Add(batch);
//   absl::StatusOr<Chart> chart = index.PrepareChart({.tag = "loss"})->Run(path, files);
class LogIndex {
 public:
  LogIndex();
  LogIndex(LogIndex&&) noexcept;
  LogIndex& operator=(LogIndex&&) noexcept;
  ~LogIndex();

  // Adds a batch from a LogReader with no filter, which may have totals. After a notice of type
  // kReplaced, the index no longer fits the files, and a new one must be made.
  void Add(const Batch& batch);

  // Takes the files' sizes from ListLog(), and forgets the oldest segments once retention has
  // deleted them. Returns false if other files have gone, and a new index must be made.
  bool Reconcile(const LogListing& listing);

  const IndexStatus& status() const;

  // Runs come in name order, and the tags of a run in the order of their first values.
  std::vector<RunSummary> ListRuns() const;
  std::vector<TagSummary> ListTags(absl::string_view run) const;
  std::optional<TagSummary> FindTag(absl::string_view run, absl::string_view tag) const;
  std::vector<TagSummary> ListTagsChangedSince(uint64_t version) const;

  // Returns up to `count` steps at which the tag has a value. They are spread over its steps, and
  // include the last.
  std::vector<int64_t> SampleSteps(absl::string_view run, absl::string_view tag,
                                   size_t count) const;

  // A chart reads the files only where the outlines are too coarse for it. Any error in a query
  // comes from its Run().
  std::unique_ptr<PreparedQuery<Chart>> PrepareChart(ChartQuery query) const;
  std::unique_ptr<PreparedQuery<EventPage>> PrepareEvents(EventQuery query) const;
  std::unique_ptr<PreparedQuery<Traffic>> PrepareTraffic(TrafficQuery query) const;

 private:
  std::unique_ptr<IndexData> data_;
};

}  // namespace graphtap
