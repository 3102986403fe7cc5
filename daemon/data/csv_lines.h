#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/data/row_file.h"
#include "graphtap/base/file_system.h"

struct csv_parser;  // NOLINT(readability-identifier-naming)

namespace graphtap {

inline constexpr size_t kMaxCsvRowBytes = size_t{1} << 20;

// Splits a file into rows of cells with libcsv, and knows where each row starts and ends.
class CsvLines {
 public:
  // `file` must outlive this.
  CsvLines(ReadableFile* file, char separator, FilePosition start, bool may_grow);
  ~CsvLines();

  // Moves to the next row that has a cell which is not empty. An error starts with its line.
  absl::StatusOr<bool> Next();

  const std::vector<std::string>& cells() const { return cells_; }
  int64_t first_line() const { return first_line_; }
  FilePosition end() const { return end_; }

 private:
  absl::StatusOr<absl::string_view> TakeLine();
  void Parse(absl::string_view text);

  ReadableFile& file_;
  const bool may_grow_;
  const std::unique_ptr<csv_parser> parser_;
  std::string buffer_;
  size_t used_ = 0;  // Of `buffer_`.
  bool is_at_end_ = false;
  FilePosition parsed_;
  FilePosition end_;
  std::vector<std::string> cells_;
  int64_t first_line_ = 0;
  bool is_whole_ = false;
};

}  // namespace graphtap
