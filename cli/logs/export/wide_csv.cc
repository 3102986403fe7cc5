#include "cli/logs/export/wide_csv.h"

#include "base/status.h"
#include "present/csv.h"
#include "present/numbers.h"
#include "program/streams.h"

namespace graphtap {

absl::Status WriteWideHeader(WideColumns& columns) {
  std::string out = "run,step,wall_time";
  for (const std::string& tag : columns.Sort()) {
    out += ',';
    AppendCsvText(tag, out);
  }
  return WriteOutput(out + '\n');
}

absl::Status WriteWideRows(const std::string& run, const WideColumns& columns, WideRows& rows) {
  std::string out;
  RETURN_IF_ERROR(rows.Drain([&](const WideRow& row) {
    AppendCsvText(run, out);
    absl::StrAppend(&out, ",", row.step, ",");
    AppendNumber(row.wall_time, out);
    size_t filled = 0;
    for (const WideCell& cell : row.cells) {
      out.append(cell.column + 1 - filled, ',');
      filled = cell.column + 1;
      AppendNumber(cell.number(), out);
    }
    out.append(columns.size() - filled, ',').push_back('\n');
    return DrainIfLarge(out);
  }));
  return WriteOutput(out);
}

}  // namespace graphtap
