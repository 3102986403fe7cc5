#pragma once

#include <cmath>
#include <span>
#include <string>

#include "base/name_table.h"
#include "graphtap/reader/batch.h"

namespace graphtap {

// Formats CSV with a row for each value. Most cells repeat from row to row, so it reuses their
// text.
class LongCsv {
 public:
  static constexpr absl::string_view kHeader = "run,tag,step,wall_time,value\n";

  // Names the run of the rows that follow. Call it before each batch.
  void SetRun(const std::string& run);

  // Appends the value's row. If files were `saved` for the value, appends a row for each instead.
  void Append(const Value& value, std::string& out, std::span<const std::string> saved = {});

 private:
  void AppendStart(const Value& value, std::string& out);

  std::string run_;
  NameTable<std::string> run_and_tag_cells_;
  std::string stamp_cells_;
  int64_t step_ = 0;
  double wall_time_ = NAN;
};

}  // namespace graphtap
