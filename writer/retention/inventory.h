// What graphtap has written in a logdir.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "graphtap/base/file_system.h"

namespace graphtap {

struct StoredSegment {
  std::string path;  // The segment's, even if only its archive is there.
  uint64_t disk_bytes = 0;
  bool is_plain = false;  // After a crash, the archive can be there as well.
};

struct StoredRun {
  std::string directory;
  uint64_t disk_bytes = 0;              // With the live segment, the manifest and so on.
  std::vector<StoredSegment> finished;  // Oldest first.
};

// It leaves out the segments up to the one named `after`.
absl::StatusOr<StoredRun> SurveyRun(FileSystem& files, const std::string& directory,
                                    absl::string_view after = "");

// The logdir, the directories in it, and `more`. A link may lead to someone's only copy of a log,
// so links are not followed.
std::set<std::string> RunDirectories(FileSystem& files, const std::string& logdir,
                                     const std::set<std::string>& more);

}  // namespace graphtap
