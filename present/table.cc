#include "present/table.h"

#include <absl/strings/ascii.h>

#include "base/text.h"
#include "present/text_line.h"

namespace graphtap {

void AppendTable(std::vector<std::vector<std::string>> rows, absl::string_view alignment,
                 std::string& out) {
  constexpr size_t kMaxWidth = 80;  // One long cell should not pad every row.
  std::vector<size_t> widths(alignment.size());
  for (std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = EscapeControls(row[i]);
      widths[i] = std::max(widths[i], std::min(DisplayWidth(row[i]), kMaxWidth));
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], DisplayWidth(row[i])), ' ');
      line += "  " + (alignment[i] == 'r' ? padding + row[i] : row[i] + padding);
    }
    absl::StripTrailingAsciiWhitespace(&line);
    out += line + '\n';
  }
}

}  // namespace graphtap
