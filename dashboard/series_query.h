#pragma once

#include "dashboard/live_log.h"

namespace graphtap {

inline constexpr size_t kMaxRunsInAQuery = 64;
inline constexpr int64_t kMaxWidth = 4096;

struct SeriesQuery {
  std::string tag;
  std::vector<std::string> runs;  // None means all that have the tag.
  Axis axis = Axis::kStep;
  Interval range = kEverywhere;
  size_t width = 1000;  // In pixels.
};

struct Trace {
  std::string run;
  bool is_float32 = false;
  bool is_scalar = false;  // Otherwise the cells have only their places.
  bool is_exact = false;   // Each cell is one point, and none is left out.
  std::vector<Cell> cells;
  std::vector<Cell> failures;
};

struct Chart {
  int shift = 0;  // Of the cells that are not exact. They are no wider than a pixel.
  std::vector<Trace> traces;
};

// A run gives its very points if it has no more in the range than there are pixels. Reads the files
// only where the index is too coarse.
absl::StatusOr<Chart> QuerySeries(LiveLog& log, const SeriesQuery& query);

}  // namespace graphtap
