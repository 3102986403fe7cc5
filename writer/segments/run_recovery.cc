#include "writer/segments/run_recovery.h"

#include <ranges>
#include <set>

#include "base/status.h"
#include "proto/archive.h"
#include "proto/manifest.h"
#include "writer/segments/segment_tally.h"

namespace graphtap {
namespace {

// Returns -1 if the segment has no records.
int64_t LastRunStep(const proto::FinishedSegment& segment) {
  if (segment.has_last_run_step()) return segment.last_run_step();
  return segment.has_range() ? segment.range().max_step() : -1;
}

RunPosition PositionAfter(const Manifest& manifest) {
  RunPosition position;
  for (const auto& [name, segment] : manifest) {
    position.last_segment = SegmentName::Parse(name).value_or(position.last_segment);
    position.last_sequence = std::max(position.last_sequence, segment.last_sequence());
    // A library user may write any step. One this high is ignored, so the count cannot overflow.
    constexpr int64_t kHighestStep = int64_t{1} << 62;
    if (LastRunStep(segment) < kHighestStep)
      position.next_step = std::max(position.next_step, LastRunStep(segment) + 1);
  }
  return position;
}

// Removes the entries of deleted segments, and returns whether it removed any. It keeps the last
// few, whose sizes tell a reader what it missed, and those with the run's last step and sequence
// number.
bool Prune(const std::set<std::string>& present, const RunPosition& position, Manifest& manifest) {
  constexpr size_t kKeptDeleted = 16;
  std::vector<std::string> deleted;
  bool has_step = false;
  bool has_sequence = false;
  for (const auto& [name, segment] : std::views::reverse(manifest)) {
    const bool holds_step = !has_step && LastRunStep(segment) == position.next_step - 1;
    const bool holds_sequence = !has_sequence && segment.last_sequence() == position.last_sequence;
    has_step |= holds_step;
    has_sequence |= holds_sequence;
    if (!present.contains(name) && !holds_step && !holds_sequence) deleted.push_back(name);
  }
  for (const std::string& name : deleted | std::views::drop(kKeptDeleted)) manifest.erase(name);
  return deleted.size() > kKeptDeleted;
}

// Returns the manifest with an entry for every segment, and adds the segments' names to `present`.
absl::StatusOr<ManifestPart> CompleteManifest(FileSystem& files, const std::string& directory,
                                              std::set<std::string>& present) {
  ASSIGN_OR_RETURN(ManifestPart manifest, LoadManifest(files, directory));
  ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, ListWithArchives(files, directory));
  for (const auto& [name, is_directory, is_link] : entries) {
    if (is_directory || !SegmentName::Parse(name)) continue;
    present.insert(name);
    if (manifest.segments.contains(name)) continue;
    const auto file = OpenSegment(files, JoinPath(directory, name));
    if (absl::IsNotFound(file.status())) continue;
    RETURN_IF_ERROR(file.status());
    ASSIGN_OR_RETURN(const SegmentTally tally, TallySegment(**file));
    manifest.segments[name] = tally.Finish(name);
    manifest.is_clean = false;
  }
  return manifest;
}

}  // namespace

absl::StatusOr<RunPosition> ReadRunPosition(FileSystem& files, const std::string& directory) {
  std::set<std::string> present;
  ASSIGN_OR_RETURN(const ManifestPart manifest, CompleteManifest(files, directory, present));
  return PositionAfter(manifest.segments);
}

absl::StatusOr<RunPosition> RecoverRun(FileSystem& files, const std::string& directory) {
  std::set<std::string> present;
  ASSIGN_OR_RETURN(ManifestPart manifest, CompleteManifest(files, directory, present));
  RunPosition position = PositionAfter(manifest.segments);
  position.segments = std::ssize(present);
  if (Prune(present, position, manifest.segments) || !manifest.is_clean) {
    // The manifest is only an aid, so a full disk must not keep the writer from starting.
    ReplaceFile(files, JoinPath(directory, kManifestName), EncodeManifest(manifest.segments))
        .IgnoreError();
  }
  return position;
}

}  // namespace graphtap
