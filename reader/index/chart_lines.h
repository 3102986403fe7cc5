// Turns a series, as it is read from the files, into the lines of a chart.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "reader/index/outline.h"

namespace graphtap {

// Keeps the points themselves while they are no more than the pixels, and otherwise buckets.
class ChartLine {
 public:
  ChartLine(size_t width, int shift) : width_(width), outline_(shift) {}

  void Add(const Cell& point, std::optional<double> smoothed);
  std::vector<ChartPoint> ToPoints(bool is_float32);

  bool is_exact() const { return exact_.size() <= width_; }

 private:
  struct First {
    std::pair<int64_t, double> step_and_time;
    double smoothed = 0;
  };

  size_t width_;
  std::vector<std::pair<Cell, std::optional<double>>> exact_;
  Outline outline_;
  absl::flat_hash_map<int64_t, First> firsts_;  // By the index of their buckets.
};

// Sorts a series into its latest attempt and earlier ones, and smooths the latest. An attempt
// starts where a value repeats a step or goes back, and replaces all that was there from that step
// on.
class ChartLines {
 public:
  // `query` must outlive it.
  ChartLines(const ChartQuery* query, int shift)
      : query_(*query), shift_(shift), latest_(query->width, shift) {}

  // To have attempts told apart, first give all the values to Learn(). Both take them in the order
  // of the files. To have them smoothed, also give Add() those before the query's range.
  void Learn(const Value& value);
  void Add(const Value& value);

  void Finish(bool is_float32, ChartSeries& series);

 private:
  struct Restart {
    uint64_t index = 0;  // Among the values.
    int64_t step = 0;
  };

  std::optional<double> Smooth(double value);
  void AddEarlier(const Cell& point);

  const ChartQuery& query_;
  const int shift_;

  std::deque<Restart> restarts_;  // Those that no later one goes back past, so their steps rise.
  std::optional<int64_t> last_step_;
  uint64_t learnt_ = 0;
  uint64_t added_ = 0;

  ChartLine latest_;
  double average_ = 0;
  double total_weight_ = 0;

  std::vector<ChartLine> earlier_;
  int64_t last_earlier_step_ = 0;
  uint64_t last_earlier_index_ = 0;
  bool was_earlier_in_a_row_ = false;
};

}  // namespace graphtap
