// One writer holds a run at a time, under a lock that dies with its process.
#pragma once

#include <optional>

#include "graphtap/base/file_system.h"

namespace graphtap {

// The lock lasts as long as the file that is returned. UNAVAILABLE names the holder.
absl::StatusOr<std::unique_ptr<WritableFile>> LockRun(FileSystem& files,
                                                      const std::string& directory);

// Tells the lock's file from one that has taken its place. Nothing if there is none.
std::optional<uint64_t> IdentifyLock(FileSystem& files, const std::string& directory);

absl::Status CheckRunIsUnlocked(FileSystem& files, const std::string& directory);

}  // namespace graphtap
