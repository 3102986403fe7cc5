#include "proto/manifest.h"

#include <absl/strings/match.h>
#include <absl/strings/str_format.h>

#include "base/status.h"
#include "graphtap/proto/record_reader.h"
#include "proto/frame.h"
#include "proto/segment_name.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

constexpr uint32_t kManifestFormatVersion = 1;

}  // namespace

std::string OlderManifestName(absl::string_view first_segment) {
  const SegmentName first = SegmentName::Parse(first_segment).value_or(SegmentName());
  return absl::StrFormat("%s.%010d.%010d", kManifestName, first.unix_seconds, first.index);
}

bool IsOlderManifestName(absl::string_view name) {
  return absl::StartsWith(name, kManifestName) && name.size() == OlderManifestName("").size();
}

absl::StatusOr<ManifestPart> ReadManifest(ReadableFile& file, uint64_t offset) {
  ManifestPart part;
  RecordReader reader(&file, {.offset = offset});
  RecordBatch batch;
  while (!batch.end) {
    RETURN_IF_ERROR(reader.Read(batch));
    if (batch.damage || (batch.end && batch.end->truncated_bytes > 0)) part.is_clean = false;
    for (const Record& record : batch.records) {
      proto::ManifestRecord entry;
      if (!ParseMessage(record.payload, entry)) {
        part.is_clean = false;
      } else if (entry.has_segment()) {
        part.segments[entry.segment().name()] = entry.segment();
      } else if (entry.format_version() > kManifestFormatVersion) {
        return absl::UnimplementedError(
            absl::StrCat("the manifest has format version ", entry.format_version(),
                         ", and this graphtap knows up to ", kManifestFormatVersion));
      }
    }
  }
  part.end_offset = reader.offset();
  return part;
}

absl::StatusOr<ManifestPart> LoadManifest(FileSystem& files, const std::string& directory,
                                          absl::string_view name) {
  const std::string path = JoinPath(directory, name);
  const auto file = files.OpenForReading(path);
  if (absl::IsNotFound(file.status())) return ManifestPart{.is_clean = false};
  RETURN_IF_ERROR(file.status());
  absl::StatusOr<ManifestPart> part = ReadManifest(**file);
  // Only a format error needs the path added. The file system's errors name it already.
  return absl::IsUnimplemented(part.status()) ? Within(path, part.status()) : std::move(part);
}

std::string EncodeManifest(const Manifest& segments) {
  proto::ManifestRecord header;
  header.set_format_version(kManifestFormatVersion);
  std::string bytes = Frame(header.SerializeAsString());
  for (const auto& [name, segment] : segments) bytes += EncodeManifestEntry(segment);
  return bytes;
}

std::string EncodeManifestEntry(const proto::FinishedSegment& segment) {
  proto::ManifestRecord entry;
  *entry.mutable_segment() = segment;
  return Frame(entry.SerializeAsString());
}

}  // namespace graphtap
