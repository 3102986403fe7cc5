#include "cli/models/time_by_op.h"

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

namespace graphtap {

void TimeByOp::OnSpan(const Node& node, const Span& span) {
  if (span.kind != Span::Kind::kHost) Add(node, " on gpu", span.length);
}

void TimeByOp::Add(const Node& node, absl::string_view where, absl::Duration time) {
  Row& row = rows_[by_node_ ? absl::StrCat(node.name, " (", node.op, ")", where)
                            : absl::StrCat(node.op, where)];
  row.micros += absl::ToDoubleMicroseconds(time);
  ++row.calls;
}

std::vector<TimeByOp::Row> TimeByOp::ListForOneStep(int64_t steps) const {
  const auto count = static_cast<double>(steps);
  std::vector<Row> rows;
  rows.reserve(rows_.size());
  for (const auto& [name, row] : rows_)
    rows.push_back({name, row.micros / count, row.calls / count});
  std::ranges::stable_sort(rows, std::greater<>(), &Row::micros);
  return rows;
}

std::string TimeByOp::ToText(int64_t steps) const {
  const std::vector<Row> rows = ListForOneStep(steps);
  double total = 0;
  for (const Row& row : rows) total += row.micros;
  std::string text = "\n   us a step  share   calls\n";
  for (const auto& [name, micros, calls] : rows) {
    absl::StrAppendFormat(&text, "%12.3f %5.1f%% %7g  %s\n", micros, 100 * micros / total, calls,
                          EscapeControls(name));
  }
  return text;
}

void TimeByOp::Write(int64_t steps, Json& json) const {
  json.Array(ListForOneStep(steps), [&](const Row& row) {
    json.Object([&] {
      json.Key("name").String(row.name);
      json.Key("us").Raw(absl::StrFormat("%.3f", row.micros));
      json.Key("calls").Number(row.calls);
    });
  });
}

}  // namespace graphtap
