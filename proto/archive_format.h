// An archive's bytes: a header, independent zstd frames, and a seek table. docs/format.md has the
// layout.
#pragma once

#include <memory>
#include <string>

#include <absl/functional/function_ref.h>

#include "graphtap/base/file_system.h"

namespace graphtap {

// Compresses `segment` and passes the archive to `emit` in pieces. Stops if `emit` fails.
absl::Status EncodeArchive(ReadableFile& segment,
                           absl::FunctionRef<absl::Status(absl::string_view)> emit);

// Returns the FileInfo that the segment had when it was archived. Fails with UNIMPLEMENTED if the
// format is newer than this code, and with DATA_LOSS if the header is damaged.
absl::StatusOr<FileInfo> ReadArchiveHeader(ReadableFile& archive);

enum class OnDamagedArchive : uint8_t {
  // A damaged frame reads as 0xff bytes, so that later offsets hold. If the header or the seek
  // table is damaged, the archive's own bytes come back, to be read as a zstd stream.
  kSalvage,
  // Any damage is a DATA_LOSS error.
  kFail,
};

// Returns a file that reads as the segment inside `archive`.
absl::StatusOr<std::unique_ptr<ReadableFile>> DecodeArchive(std::unique_ptr<ReadableFile> archive,
                                                            OnDamagedArchive on_damage);

}  // namespace graphtap
