#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include "graphtap/reader/value.h"

namespace graphtap {

// Writes scalars as CSV with a row for each run and step, and a column for each tag. A tag that
// repeats a step starts another row. It holds one run's points at a time.
class WideCsv {
 public:
  static constexpr size_t kMaxColumns = 16381;  // With the first three, all that Excel opens.

  // First pass every value to Learn(), which finds the columns, and then write the header.
  absl::Status Learn(const Value& value);
  absl::Status WriteHeader();

  // Then, for each run, pass its values to Add() and write its rows.
  void Add(const Value& value);
  absl::Status WriteRun(const std::string& run);

 private:
  struct Point {
    int64_t step;
    double wall_time;
    double scalar;
    int16_t remainder;
    uint16_t column : 14;
    bool is_float32 : 1;
    uint32_t attempt = 0;
  };

  absl::flat_hash_map<std::string, uint32_t> columns_;
  std::vector<Point> points_;
};

}  // namespace graphtap
