#pragma once

#include <absl/functional/function_ref.h>

#include "graphtap/base/file_system.h"

namespace graphtap {

// A run's new archive or segment is built in this file. It is safe to delete while nobody holds the
// lock file beside it.
inline constexpr absl::string_view kScratchName = "graphtap.archiving.tmp";
inline constexpr absl::string_view kScratchLockName = "graphtap.archiving.lock";

// Like the public ArchiveSegment(), but makes each write through `append`, and stops if that fails.
// Returns UNAVAILABLE if someone else is archiving in that run.
absl::Status ArchiveSegment(
    const std::string& path, FileSystem& files,
    absl::FunctionRef<absl::Status(WritableFile&, absl::string_view)> append);

}  // namespace graphtap
