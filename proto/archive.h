// Versions of FileSystem's calls that show an archived segment as if it were still plain, with the
// same name, bytes and FileInfo. They also work while a segment is being archived or unarchived.
// For any other file they do just what FileSystem does.
#pragma once

#include <optional>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Returns the path of a segment's archive, or nothing if `path` does not name a segment.
std::optional<std::string> ArchivePathOf(const std::string& path);

// For these two, `path` may name either the segment or its archive.
absl::StatusOr<std::unique_ptr<ReadableFile>> OpenSegment(FileSystem& files,
                                                          const std::string& path);
absl::StatusOr<FileInfo> StatSegment(FileSystem& files, const std::string& path);

// Lists a directory in name order, with each archive under the name of its segment.
absl::StatusOr<std::vector<DirectoryEntry>> ListWithArchives(FileSystem& files,
                                                             const std::string& directory);

}  // namespace graphtap
