#pragma once

#include <vector>

#include <absl/functional/function_ref.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

inline constexpr size_t kChunkBytes = 256 * kKiB;

// Reads the whole file, and calls `visit` with the offset and the bytes of each chunk. The last
// chunk is short, and may be empty.
inline absl::Status ForEachChunk(
    ReadableFile& file, absl::FunctionRef<absl::Status(uint64_t, absl::string_view)> visit) {
  std::vector<char> buffer(kChunkBytes);
  for (uint64_t offset = 0;; offset += buffer.size()) {
    ASSIGN_OR_RETURN(const size_t got, file.Read(offset, buffer));
    RETURN_IF_ERROR(visit(offset, {buffer.data(), got}));
    if (got < buffer.size()) return absl::OkStatus();
  }
}

}  // namespace graphtap
