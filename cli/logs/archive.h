#pragma once

#include "cli/logs/log_files.h"
#include "graphtap/reader/log_reader.h"

namespace graphtap {

struct ArchiveSpec {
  std::string path;  // It may name an archive.
  ReadOptions read{.files = &LogFiles()};
  bool is_undo = false;
  absl::Duration min_age = -absl::InfiniteDuration();  // Of a segment to be archived.
};

// Archives graphtap's finished segments in place, or brings them back, and prints the totals. One
// that fails does not stop the rest.
absl::Status ConvertSegments(const ArchiveSpec& spec);

// Copies every file to the new `directory`, archives as their segments.
absl::Status CopyUnarchived(const ArchiveSpec& spec, const std::string& directory);

}  // namespace graphtap
