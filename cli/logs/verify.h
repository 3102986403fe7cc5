#pragma once

#include "graphtap/reader/queries.h"
#include "graphtap/reader/record_file.h"

namespace graphtap {

// What `verify` found in one file.
struct FileCheck {
  LogFile file;
  uint64_t records = 0;
  std::vector<Damage> damaged;  // The first ranges, if there are very many.
  uint64_t damaged_ranges = 0;
  uint64_t damaged_bytes = 0;
  uint64_t truncated_bytes = 0;
  std::string error;
};

// Checks every record of every file, several files at once. With several paths, a file's
// `relative_path` is its whole path.
absl::StatusOr<std::vector<FileCheck>> VerifyLogs(std::span<const std::string> paths);

}  // namespace graphtap
