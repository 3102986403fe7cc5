#include "reader/summaries/summary_file.h"

#include <filesystem>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "proto/frame.h"
#include "proto/stable_hash.h"

namespace graphtap {

std::string DirectoryOfFile(const std::string& path) {
  const std::filesystem::path whole(path);
  return whole.has_parent_path() ? whole.parent_path() : ".";
}

std::string CanonicalPath(const std::string& path) {
  if (absl::StrContains(path, "://")) return std::filesystem::path(path).lexically_normal();
  std::error_code error;
  const std::filesystem::path whole =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : whole.native();
}

std::string CachedSummaryPath(const std::string& cache, const std::string& path) {
  const absl::Hex name(StableHash(CanonicalPath(path)), absl::kZeroPad16);
  return JoinPath(cache, absl::StrCat(name, kCachedSummarySuffix));
}

std::optional<std::string> ReadSummaryRecord(ReadableFile& file, uint64_t offset,
                                             uint64_t frame_bytes) {
  if (frame_bytes < kFrameOverheadBytes || frame_bytes > kMaxSummaryRecordBytes)
    return std::nullopt;
  std::string frame(frame_bytes, '\0');
  if (file.Read(offset, frame).value_or(0) != frame_bytes ||
      CheckedLength(frame.data()) != frame_bytes - kFrameOverheadBytes ||
      !PayloadIsIntact(frame.data())) {
    return std::nullopt;
  }
  return std::string(PayloadOf(frame.data()));
}

AxisRanges ExtentFromProto(const proto::Extent& message) {
  return {{message.min_step(), message.max_step()}, {message.min_micros(), message.max_micros()}};
}

void ExtentToProto(const AxisRanges& extent, proto::Extent& message) {
  message.set_min_step(extent.steps.first);
  message.set_max_step(extent.steps.last);
  message.set_min_micros(extent.micros.first);
  message.set_max_micros(extent.micros.last);
}

}  // namespace graphtap
