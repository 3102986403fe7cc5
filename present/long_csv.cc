#include "present/long_csv.h"

#include "present/csv.h"
#include "present/describe.h"
#include "present/numbers.h"

namespace graphtap {

void LongCsv::SetRun(const std::string& run) {
  constexpr size_t kMaxKeptTags = 16384;
  if (run != run_ || run_and_tag_cells_.entries().size() > kMaxKeptTags) run_and_tag_cells_ = {};
  run_ = run;
}

void LongCsv::Append(const Value& value, std::string& out, std::span<const std::string> saved) {
  for (const std::string& path : saved) {
    AppendStart(value, out);
    AppendCsvText(path, out);
    out += '\n';
  }
  if (!saved.empty()) return;
  AppendStart(value, out);
  if (value.kind == Kind::kScalar) {
    AppendNumber(value.number(), out);
  } else {
    AppendCsvText(Describe(value), out);
  }
  out += '\n';
}

void LongCsv::AppendStart(const Value& value, std::string& out) {
  std::string& cells = run_and_tag_cells_[value.tag];
  if (cells.empty()) {
    AppendCsvText(run_, cells);
    cells += ',';
    AppendCsvText(value.tag, cells);
    cells += ',';
  }
  if (value.step != step_ || value.wall_time != wall_time_) {
    step_ = value.step;
    wall_time_ = value.wall_time;
    stamp_cells_.clear();
    AppendNumber(step_, stamp_cells_);
    stamp_cells_ += ',';
    AppendNumber(wall_time_, stamp_cells_);
    stamp_cells_ += ',';
  }
  out += cells;
  out += stamp_cells_;
}

}  // namespace graphtap
