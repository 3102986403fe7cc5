#include "cli/logs/export/wide_csv.h"

#include <set>

#include "base/status.h"
#include "cli/logs/export/csv.h"
#include "present/numbers.h"
#include "program/streams.h"

namespace graphtap {

absl::Status WideCsv::Learn(const Value& value) {
  columns_.try_emplace(value.tag);
  if (columns_.size() <= kMaxColumns) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "a wide CSV can have ", kMaxColumns, " tags; choose some with --tag, or use --format csv"));
}

absl::Status WideCsv::WriteHeader() {
  std::set<std::string> tags;
  for (const auto& [tag, column] : columns_) tags.insert(tag);
  std::string out = "run,step,wall_time";
  uint32_t next_column = 0;
  for (const std::string& tag : tags) {
    columns_[tag] = next_column++;
    out += ',';
    AppendCsvText(tag, out);
  }
  return WriteOutput(out + '\n');
}

void WideCsv::Add(const Value& value) {
  // A tag that first appeared after the header was written has no column.
  const auto column = columns_.find(value.tag);
  if (column == columns_.end()) return;
  points_.push_back({value.step, value.wall_time, value.scalar, value.remainder,
                     static_cast<uint16_t>(column->second), value.is_float32});
}

absl::Status WideCsv::WriteRun(const std::string& run) {
  std::ranges::stable_sort(
      points_, {}, [](const Point& p) { return std::pair<int64_t, uint32_t>(p.step, p.column); });
  for (size_t i = 1; i < points_.size(); ++i) {
    const Point& before = points_[i - 1];
    if (points_[i].step == before.step && points_[i].column == before.column)
      points_[i].attempt = before.attempt + 1;
  }
  const auto row_of = [](const Point& point) { return std::pair(point.step, point.attempt); };
  std::ranges::stable_sort(points_, {}, row_of);

  std::string out;
  for (auto first = points_.begin(); first != points_.end();) {
    const auto end = std::find_if(first, points_.end(),
                                  [&](const Point& p) { return row_of(p) != row_of(*first); });
    AppendCsvText(run, out);
    absl::StrAppend(&out, ",", first->step, ",");
    AppendNumber(std::ranges::min_element(first, end, {}, &Point::wall_time)->wall_time, out);
    size_t filled = 0;
    for (; first != end; ++first) {
      out.append(first->column + 1 - filled, ',');
      filled = first->column + 1;
      AppendNumber({first->scalar, first->remainder, first->is_float32}, out);
    }
    out.append(columns_.size() - filled, ',').push_back('\n');
    RETURN_IF_ERROR(DrainIfLarge(out));
  }
  points_.clear();
  return WriteOutput(out);
}

}  // namespace graphtap
