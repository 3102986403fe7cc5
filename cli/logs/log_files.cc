#include "cli/logs/log_files.h"

namespace graphtap {

FileSystem& LogFiles() {
  static const std::unique_ptr<FileSystem> kFiles = MakeStoreFileSystem();
  return *kFiles;
}

FileSystem& FollowedLogFiles() {
  static const std::unique_ptr<FileSystem> kFiles = MakeStoreFileSystem({absl::Seconds(2)});
  return *kFiles;
}

ReadOptions LogReadOptions() { return {.files = &LogFiles(), .summaries = FindSummaryPlaces()}; }

}  // namespace graphtap
