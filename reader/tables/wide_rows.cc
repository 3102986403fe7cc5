#include "graphtap/reader/wide_rows.h"

#include <algorithm>

#include "base/status.h"

namespace graphtap {

absl::Status WideColumns::Learn(const Value& value) {
  numbers_.try_emplace(value.tag);
  if (numbers_.size() <= kMaxWideColumns) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("a wide table can have ", kMaxWideColumns,
                   " tags; choose some, or take a row for each point"));
}

std::vector<std::string> WideColumns::Sort() {
  std::vector<std::string> tags;
  tags.reserve(numbers_.size());
  for (const auto& [tag, number] : numbers_) tags.push_back(tag);
  std::ranges::sort(tags);
  for (size_t i = 0; i < tags.size(); ++i) numbers_[tags[i]] = i;
  return tags;
}

void WideRows::Add(const Value& value) {
  const auto column = columns_.numbers_.find(value.tag);
  if (column == columns_.numbers_.end()) return;
  cells_.push_back({value.step, value.wall_time, value.scalar, value.remainder, column->second,
                    value.is_float32});
}

absl::Status WideRows::Drain(absl::FunctionRef<absl::Status(const WideRow&)> visit) {
  std::ranges::stable_sort(cells_, {}, [](const WideCell& cell) {
    return std::pair<int64_t, uint32_t>(cell.step, cell.column);
  });
  for (size_t i = 1; i < cells_.size(); ++i) {
    const WideCell& before = cells_[i - 1];
    if (cells_[i].step == before.step && cells_[i].column == before.column)
      cells_[i].attempt = before.attempt + 1;
  }
  const auto row_of = [](const WideCell& cell) { return std::pair(cell.step, cell.attempt); };
  std::ranges::stable_sort(cells_, {}, row_of);

  for (auto first = cells_.begin(); first != cells_.end();) {
    const auto end = std::find_if(
        first, cells_.end(), [&](const WideCell& cell) { return row_of(cell) != row_of(*first); });
    const double wall_time =
        std::ranges::min_element(first, end, {}, &WideCell::wall_time)->wall_time;
    RETURN_IF_ERROR(visit({first->step, wall_time, {first, end}}));
    first = end;
  }
  cells_.clear();
  return absl::OkStatus();
}

}  // namespace graphtap
