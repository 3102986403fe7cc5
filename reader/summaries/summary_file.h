// Where a summary's file is, and how its records are read. docs/format.md has the layout.
#pragma once

#include <optional>
#include <string>

#include "graphtap/base/file_system.h"
#include "graphtap/proto/segment_summary.pb.h"
#include "graphtap/reader/log_index.h"

namespace graphtap {

// A reader ignores a summary of any other version, and SummarizeFile() replaces it.
inline constexpr uint32_t kSummaryFormatVersion = 1;

inline constexpr uint64_t kMaxSummaryRecordBytes = uint64_t{64} << 20;

// A block keeps this much of its least and its greatest id.
inline constexpr size_t kMaxIdBoundBytes = 48;

inline constexpr absl::string_view kCachedSummarySuffix = ".summary";

std::string DirectoryOfFile(const std::string& path);

// Returns the one spelling of a path or a URL under which a cache knows the file.
std::string CanonicalPath(const std::string& path);

// Returns the path that a file's summary has in a cache.
std::string CachedSummaryPath(const std::string& cache, const std::string& path);

// Returns the payload of the record at `offset`, or nothing unless it is intact and has that size.
std::optional<std::string> ReadSummaryRecord(ReadableFile& file, uint64_t offset,
                                             uint64_t frame_bytes);

AxisRanges ExtentFromProto(const proto::Extent& message);
void ExtentToProto(const AxisRanges& extent, proto::Extent& message);

}  // namespace graphtap
