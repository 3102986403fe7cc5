#include "daemon/data/csv_cells.h"

#include <algorithm>

#include <absl/strings/strip.h>

namespace graphtap {
namespace {

absl::string_view BlanksBeside(char separator) {
  if (separator == '\t') return " ";
  return separator == ' ' ? "\t" : " \t";
}

}  // namespace

CsvCells::CsvCells(char separator) : separator_(separator), blanks_(BlanksBeside(separator)) {}

void CsvCells::Clear() {
  cells_.clear();
  is_in_quotes_ = false;
}

bool CsvCells::AddLine(absl::string_view line) {
  do {
    if (!is_in_quotes_) {
      cells_.emplace_back();
      SkipBlanks(line);
      is_in_quotes_ = absl::ConsumePrefix(&line, "\"");
    }
    if (is_in_quotes_) {
      TakeQuotedText(line);
      if (is_in_quotes_) return false;
    } else {
      TakePlainCell(line);
    }
  } while (absl::ConsumePrefix(&line, {&separator_, 1}));
  return true;
}

void CsvCells::SkipBlanks(absl::string_view& text) const {
  while (!text.empty() && (text[0] == blanks_.front() || text[0] == blanks_.back()))
    text.remove_prefix(1);
}

bool CsvCells::IsAtEndOfCell(absl::string_view text) const {
  return text.empty() || text[0] == separator_ || text[0] == '\n' || text[0] == '\r';
}

void CsvCells::TakePlainCell(absl::string_view& text) {
  const absl::string_view start = text;
  while (!IsAtEndOfCell(text)) text.remove_prefix(1);
  const absl::string_view cell = start.substr(0, start.size() - text.size());
  cells_.back().assign(cell.data(), cell.find_last_not_of(blanks_) + 1);
}

// Takes the text up to the closing quote, or all of it if there is none.
void CsvCells::TakeQuotedText(absl::string_view& text) {
  std::string& cell = cells_.back();
  while (true) {
    const size_t size = std::min(text.find('"'), text.size());
    cell.append(text.data(), size);
    text.remove_prefix(size);
    if (!absl::ConsumePrefix(&text, "\"")) return;
    absl::string_view after = text;
    SkipBlanks(after);
    if (IsAtEndOfCell(after)) {
      text = after;
      is_in_quotes_ = false;
      return;
    }
    cell += '"';
    absl::ConsumePrefix(&text, "\"");
  }
}

}  // namespace graphtap
