#pragma once

#include <functional>
#include <string>

#include "graphtap/base/file_system.h"

namespace graphtap {

// A run's new archive or segment is built in this file. It is safe to delete while nobody holds the
// lock file beside it.
inline constexpr absl::string_view kScratchName = "graphtap.archiving.tmp";
inline constexpr absl::string_view kScratchLockName = "graphtap.archiving.lock";

// Makes each write to a new archive. The archiving stops if it fails.
using ArchiveAppender = std::function<absl::Status(WritableFile&, absl::string_view)>;

// Like the public ArchiveSegment(). Returns UNAVAILABLE if someone else is archiving in that run.
absl::Status ArchiveSegment(const std::string& path, FileSystem& files,
                            const ArchiveAppender& append);

// Replaces a segment, or its archive, with an archive that has no payloads. Does nothing if there
// are none. An archive keeps the segment's time and identity, so its age and its summary hold.
absl::Status ArchiveWithoutPayloads(const std::string& path, FileSystem& files,
                                    const ArchiveAppender& append);

}  // namespace graphtap
