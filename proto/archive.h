// FileSystem's calls, with an archived segment still in its place: same name, bytes and FileInfo.
// They hold while a segment is being archived or brought back, and leave other files as they are.
#pragma once

#include <optional>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Nothing if `path` does not name a segment.
std::optional<std::string> ArchivePathOf(const std::string& path);

// Both take an archive's own path too.
absl::StatusOr<std::unique_ptr<ReadableFile>> OpenSegment(FileSystem& files,
                                                          const std::string& path);
absl::StatusOr<FileInfo> StatSegment(FileSystem& files, const std::string& path);

// In name order.
absl::StatusOr<std::vector<DirectoryEntry>> ListWithArchives(FileSystem& files,
                                                             const std::string& directory);

}  // namespace graphtap
