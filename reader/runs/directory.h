// What a reader makes of a path and of the names in a directory.
#pragma once

#include <string>
#include <vector>

#include "graphtap/base/file_system.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

// The directory of one run.
struct RunPlace {
  // The root of `path`. If that is a file, the run is its directory with only that file in it.
  static RunPlace Root(const std::string& path, FileSystem& files);
  static RunPlace Of(const LogRun& run, FileSystem& files);
  RunPlace Child(const std::string& subdirectory) const;

  // Whether it is a link back to a directory that it lies under, and so must not be read.
  bool IsLoop(FileSystem& files) const;

  std::string name() const { return relative.empty() ? "." : relative; }
  std::string PathOf(absl::string_view file) const { return JoinPath(directory, file); }

  std::string directory;
  std::string relative;  // Empty for the root.
  std::string only_file;
};

// All in name order.
struct DirectoryListing {
  std::vector<std::string> event_files;
  std::vector<std::string> older_manifests;
  std::vector<std::string> subdirectories;
};

absl::StatusOr<DirectoryListing> ListRun(const RunPlace& place, FileSystem& files);

Notice Unreadable(std::string relative_path, const absl::Status& status);

}  // namespace graphtap
