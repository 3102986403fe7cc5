#pragma once

#include <absl/functional/function_ref.h>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Where a copy is built. It is safe to delete while nobody holds the lock beside it.
inline constexpr absl::string_view kScratchName = "graphtap.archiving.tmp";
inline constexpr absl::string_view kScratchLockName = "graphtap.archiving.lock";

// As ArchiveSegment, with each write made through `append`, whose error ends it. UNAVAILABLE if
// someone else is archiving in that run.
absl::Status ArchiveSegment(
    const std::string& path, FileSystem& files,
    absl::FunctionRef<absl::Status(WritableFile&, absl::string_view)> append);

}  // namespace graphtap
