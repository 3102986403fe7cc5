#pragma once

#include <string>
#include <vector>

#include "daemon/data/csv_cells.h"
#include "daemon/data/row_file.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

inline constexpr size_t kMaxCsvRowBytes = size_t{1} << 20;

// Splits a file into rows of cells, and knows where each row starts and ends.
class CsvLines {
 public:
  // `file` must outlive this.
  CsvLines(ReadableFile* file, char separator, FilePosition start, bool may_grow);

  // Moves to the next row that has a cell which is not empty. An error starts with its line.
  absl::StatusOr<bool> Next();

  const std::vector<std::string>& cells() const { return row_.cells(); }
  int64_t first_line() const { return first_line_; }
  FilePosition end() const { return end_; }

 private:
  absl::StatusOr<absl::string_view> TakeLine();

  ReadableFile& file_;
  const bool may_grow_;
  CsvCells row_;
  std::string buffer_;
  size_t used_ = 0;  // Of `buffer_`.
  bool is_at_end_ = false;
  FilePosition parsed_;
  FilePosition end_;
  int64_t first_line_ = 0;
};

}  // namespace graphtap
