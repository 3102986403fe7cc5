// An archive's bytes: a header, independent zstd frames, and a seek table. docs/format.md has the
// layout.
#pragma once

#include <memory>
#include <string>

#include <absl/functional/function_ref.h>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Hands the archive of `segment` to `emit`, a frame at a time. An error from `emit` ends that.
absl::Status EncodeArchive(ReadableFile& segment,
                           absl::FunctionRef<absl::Status(absl::string_view)> emit);

// The segment as it was when it was archived. UNIMPLEMENTED if the format is newer than this code,
// and DATA_LOSS if the header is damaged.
absl::StatusOr<FileInfo> ReadArchiveHeader(ReadableFile& archive);

enum class OnDamagedArchive : uint8_t {
  // A damaged frame reads as 0xff bytes, so that later offsets hold. If the header or the seek
  // table is damaged, the archive's own bytes come back, to be read as a zstd stream.
  kSalvage,
  kFail,
};

// Shows the segment inside.
absl::StatusOr<std::unique_ptr<ReadableFile>> DecodeArchive(std::unique_ptr<ReadableFile> archive,
                                                            OnDamagedArchive on_damage);

}  // namespace graphtap
