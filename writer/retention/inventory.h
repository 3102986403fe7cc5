// Finds the files that graphtap has written in a logdir.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "graphtap/base/file_system.h"

namespace graphtap {

struct StoredSegment {
  std::string path;         // The plain segment's path, even if only its archive exists.
  uint64_t disk_bytes = 0;  // Includes its summary.
  bool is_plain = false;    // The plain file exists. After a crash, the archive may too.
};

struct StoredRun {
  std::string directory;
  uint64_t disk_bytes = 0;              // Includes the live segment and the manifest.
  std::vector<StoredSegment> finished;  // Oldest first.
};

// Lists and measures a run's files, but of its segments only those whose names sort after `after`.
absl::StatusOr<StoredRun> ScanRun(FileSystem& files, const std::string& directory,
                                  absl::string_view after = "");

// Returns the logdir, the directories in it, and `more`. Links in the logdir are not followed,
// because one may lead to someone's only copy of a log.
std::set<std::string> RunDirectories(FileSystem& files, const std::string& logdir,
                                     const std::set<std::string>& more);

}  // namespace graphtap
