#include "writer/run_recovery.h"

#include "base/status.h"
#include "proto/manifest.h"
#include "writer/segment_tally.h"

namespace graphtap {
namespace {

absl::StatusOr<ManifestPart> LoadManifest(FileSystem& files, const std::string& path) {
  const auto file = files.OpenForReading(path);
  if (absl::IsNotFound(file.status())) return ManifestPart{.is_clean = false};
  RETURN_IF_ERROR(file.status());
  return Within(path, ReadManifest(**file));
}

RunPosition PositionAfter(const Manifest& manifest) {
  RunPosition position;
  for (const auto& [name, segment] : manifest) {
    position.last_segment = SegmentName::Parse(name).value_or(position.last_segment);
    position.last_sequence = std::max(position.last_sequence, segment.last_sequence());
    // Leaves room to count on, whatever step a library user wrote.
    constexpr int64_t kHighestStep = int64_t{1} << 62;
    if (segment.has_range() && segment.range().max_step() < kHighestStep) {
      position.next_step = std::max(position.next_step, segment.range().max_step() + 1);
    }
  }
  return position;
}

}  // namespace

absl::StatusOr<RunPosition> RecoverRun(FileSystem& files, const std::string& directory) {
  const std::string manifest_path = JoinPath(directory, kManifestName);
  ASSIGN_OR_RETURN(ManifestPart manifest, LoadManifest(files, manifest_path));
  ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, files.List(directory));
  for (const auto& [name, is_directory] : entries) {
    if (is_directory || !SegmentName::Parse(name) || manifest.segments.contains(name)) continue;
    ASSIGN_OR_RETURN(const auto file, files.OpenForReading(JoinPath(directory, name)));
    ASSIGN_OR_RETURN(const SegmentTally tally, TallySegment(*file));
    manifest.segments[name] = tally.Finish(name);
    manifest.is_clean = false;
  }
  if (!manifest.is_clean) {
    RETURN_IF_ERROR(ReplaceFile(files, manifest_path, EncodeManifest(manifest.segments)));
  }
  return PositionAfter(manifest.segments);
}

}  // namespace graphtap
