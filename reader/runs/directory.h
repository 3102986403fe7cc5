// What a reader makes of a path and of the names in a directory.
#pragma once

#include <string>
#include <vector>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/manifest.pb.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

// The directory of one run.
struct RunLocation {
  // Returns the run at `path`. If that is a file, the run is its directory with only that file in
  // it.
  static RunLocation Root(const std::string& path, FileSystem& files);
  static RunLocation Of(const LogRun& run, FileSystem& files);
  RunLocation Child(const std::string& subdirectory) const;

  // Returns whether the directory is a link to one of its own parents, and so must not be read.
  bool IsLoop(FileSystem& files) const;

  std::string name() const { return relative.empty() ? "." : relative; }
  std::string PathOf(absl::string_view file) const { return JoinPath(directory, file); }

  std::string directory;
  std::string relative;            // Empty for the root.
  std::string only_file;           // If not empty, the other files of the directory are ignored.
  bool has_other_readers = false;  // They read the other files, whose tags keep their kinds.
};

// The entries of a directory that matter to a reader. Each list is in name order.
struct DirectoryListing {
  std::vector<std::string> event_files;
  std::vector<std::string> older_manifests;
  std::vector<std::string> subdirectories;
};

absl::StatusOr<DirectoryListing> ListRun(const RunLocation& location, FileSystem& files);

// Returns false if the manifest's ranges show that nothing in the segment can pass the filter.
bool MayPassFilter(const proto::FinishedSegment& segment, const Filter& filter);

Notice Unreadable(std::string relative_path, const absl::Status& status);

}  // namespace graphtap
