// Scalars as a row for each step and a column for each tag. A tag that repeats a step starts
// another row. First find the columns of all the runs, and then gather the rows of one run at a
// time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "graphtap/reader/value.h"

namespace graphtap {

inline constexpr size_t kMaxWideColumns = 16381;  // With three more, all that Excel opens.

class WideColumns {
 public:
  absl::Status Learn(const Value& value);

  // Numbers the columns in name order, and returns their tags. Call it after the last Learn().
  std::vector<std::string> Sort();

  size_t size() const { return numbers_.size(); }

 private:
  friend class WideRows;

  absl::flat_hash_map<std::string, uint16_t> numbers_;
};

struct WideCell {
  Number number() const { return {scalar, remainder, is_float32}; }

  int64_t step;
  double wall_time;
  double scalar;
  int16_t remainder;
  uint16_t column : 14;
  bool is_float32 : 1;
  uint32_t attempt = 0;
};

struct WideRow {
  int64_t step = 0;
  double wall_time = 0;             // The earliest of its cells'.
  std::span<const WideCell> cells;  // In the order of their columns.
};

class WideRows {
 public:
  // `columns` must outlive it.
  explicit WideRows(const WideColumns* columns) : columns_(*columns) {}

  // A tag that first appeared after the columns were found is left out.
  void Add(const Value& value);

  // Visits the rows in the order of their steps, and then forgets them.
  absl::Status Drain(absl::FunctionRef<absl::Status(const WideRow&)> visit);

 private:
  const WideColumns& columns_;
  std::vector<WideCell> cells_;
};

}  // namespace graphtap
