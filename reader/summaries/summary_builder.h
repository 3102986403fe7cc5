#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "graphtap/reader/record_file.h"
#include "graphtap/reader/summaries.h"

namespace graphtap {

// Reads `file`, which was opened from `path`, and returns the contents of its summary's file. If
// `is_for_cache`, the summary names the path. Fails with ABORTED if the file changes meanwhile.
absl::StatusOr<std::string> BuildSummary(RecordFile& file, const std::string& path,
                                         bool is_for_cache, const SummarizeOptions& options);

}  // namespace graphtap
