#pragma once

#include <string>
#include <vector>

#include <absl/strings/string_view.h>

namespace graphtap {

// Splits a row's lines into cells. Blanks around a cell are dropped. A cell that starts with a
// quote may hold separators, line ends and doubled quotes. Any other quote is kept as it is.
class CsvCells {
 public:
  explicit CsvCells(char separator);

  // Starts a new row.
  void Clear();

  // Adds a line with its line end, if it has one. Returns whether the row is whole, which it is not
  // while a quote is open.
  bool AddLine(absl::string_view line);

  const std::vector<std::string>& cells() const { return cells_; }

 private:
  void SkipBlanks(absl::string_view& text) const;
  bool IsAtEndOfCell(absl::string_view text) const;
  void TakePlainCell(absl::string_view& text);
  void TakeQuotedText(absl::string_view& text);

  const char separator_;
  const absl::string_view blanks_;
  std::vector<std::string> cells_;
  bool is_in_quotes_ = false;
};

}  // namespace graphtap
