#pragma once

#include <string>

#include "cli/logs/reporter.h"

namespace graphtap {

struct RepairTotals {
  uint64_t files = 0;
  uint64_t records = 0;
  uint64_t skipped_bytes = 0;
};

// Copies the intact records under `path` to files of the same names in the new `directory`,
// uncompressed, and leaves out whatever would stop TensorBoard.
absl::StatusOr<RepairTotals> RepairLog(const std::string& path, const std::string& directory,
                                       Reporter& reporter);

}  // namespace graphtap
