// One writer holds a run at a time, under a lock that dies with its process.
#pragma once

#include <optional>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Takes the lock, which lasts as long as the file that is returned. If another writer has it, the
// error is UNAVAILABLE and names that writer.
absl::StatusOr<std::unique_ptr<WritableFile>> LockRun(FileSystem& files,
                                                      const std::string& directory);

// Returns the identity of the lock's file, which changes if the file is replaced, or nothing if
// there is no such file.
std::optional<uint64_t> IdentifyLock(FileSystem& files, const std::string& directory);

// Returns the error that LockRun() would if a writer has the lock. Changes nothing.
absl::Status CheckRunIsUnlocked(FileSystem& files, const std::string& directory);

}  // namespace graphtap
