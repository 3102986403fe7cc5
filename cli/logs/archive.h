#pragma once

#include "cli/logs/log_files.h"
#include "graphtap/reader/log_reader.h"

namespace graphtap {

enum class ArchiveDirection : uint8_t { kArchive, kUnarchive };

struct ArchiveSpec {
  std::string path;  // A segment, an archive, or a directory tree of them.
  ReadOptions read{.files = &LogFiles()};
  ArchiveDirection direction = ArchiveDirection::kArchive;
  absl::Duration min_age = -absl::InfiniteDuration();  // Younger segments are not archived.
};

// Archives or unarchives graphtap's finished segments in place, and prints the totals. A segment
// that fails does not stop the rest.
absl::Status ConvertSegments(const ArchiveSpec& spec);

// Copies every file to the new `directory`. An archive is copied as its plain segment.
absl::Status CopyUnarchived(const ArchiveSpec& spec, const std::string& directory);

}  // namespace graphtap
