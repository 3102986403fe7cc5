#pragma once

#include <cmath>
#include <span>
#include <string>

#include "base/name_table.h"
#include "graphtap/reader/batch.h"

namespace graphtap {

// A row for each value. It reuses the text of what repeats, which is most of a row.
class LongCsv {
 public:
  static constexpr absl::string_view kHeader = "run,tag,step,wall_time,value\n";

  // Call it before the rows of each batch.
  void SetRun(const std::string& run);

  // `saved` are the files that were written for the value. Each gets a row.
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
