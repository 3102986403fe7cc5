#include "writer/retention/inventory.h"

#include <map>

#include "base/status.h"
#include "graphtap/writer/retention.h"
#include "proto/manifest.h"
#include "proto/segment_name.h"
#include "writer/retention/archiver.h"
#include "writer/segments/run_lock.h"

namespace graphtap {
namespace {

// Whether one of the manifest's last entries is for `name`. If so, that segment is finished.
bool IsAtEndOfManifest(FileSystem& files, const std::string& directory, const std::string& name) {
  constexpr uint64_t kTailBytes = 1024;
  const auto file = files.OpenForReading(JoinPath(directory, kManifestName));
  if (!file.ok()) return false;
  const uint64_t size = (*file)->Stat().value_or(FileInfo()).size;
  return ReadManifest(**file, size - std::min(size, kTailBytes))
      .value_or(ManifestPart())
      .segments.contains(name);
}

}  // namespace

absl::StatusOr<StoredRun> ScanRun(FileSystem& files, const std::string& directory,
                                  absl::string_view after) {
  ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> entries, files.List(directory));
  StoredRun run{directory};
  std::map<std::string, StoredSegment> segments;
  for (const auto& [name, is_directory, is_link] : entries) {
    const std::optional<SegmentName> plain = SegmentName::Parse(name);
    const std::optional<SegmentName> summary = SegmentName::ParseSummary(name);
    std::optional<SegmentName> segment = plain ? plain : summary;
    if (!segment) segment = SegmentName::ParseArchive(name);
    if (is_directory || is_link || !(segment || name == kManifestName || name == kScratchName))
      continue;
    if (segment && segment->ToString() <= after) continue;
    const uint64_t bytes = files.Stat(JoinPath(directory, name)).value_or(FileInfo()).size;
    run.disk_bytes += bytes;
    if (!segment) continue;
    StoredSegment& stored = segments[segment->ToString()];
    if (!summary) stored.path = JoinPath(directory, segment->ToString());
    stored.disk_bytes += bytes;
    stored.is_plain |= plain.has_value();
  }
  // A summary can outlast its segment for a moment.
  std::erase_if(segments, [](const auto& entry) { return entry.second.path.empty(); });
  // The last segment is live if the run is locked. The lock is checked after the listing, because a
  // writer that starts later appends only to a new segment.
  if (!segments.empty() && !CheckRunIsUnlocked(files, directory).ok() &&
      !IsAtEndOfManifest(files, directory, segments.rbegin()->first)) {
    segments.erase(std::prev(segments.end()));
  }
  for (auto& [name, segment] : segments) run.finished.push_back(std::move(segment));
  return run;
}

std::set<std::string> RunDirectories(FileSystem& files, const std::string& logdir,
                                     const std::set<std::string>& more) {
  std::set<std::string> candidates = more;
  candidates.insert(logdir);
  for (const DirectoryEntry& entry : files.List(logdir).value_or(std::vector<DirectoryEntry>())) {
    if (entry.is_directory && !entry.is_link) candidates.insert(JoinPath(logdir, entry.name));
  }
  // A directory that is spelt in two ways must not count twice.
  std::set<uint64_t> identities;
  std::erase_if(candidates, [&](const std::string& directory) {
    const absl::StatusOr<FileInfo> info = files.Stat(directory);
    return !info.ok() || !identities.insert(info->identity).second;
  });
  return candidates;
}

std::vector<std::string> ListRunDirectories(const std::string& logdir, FileSystem& files) {
  const std::set<std::string> directories = RunDirectories(files, logdir, {});
  return {directories.begin(), directories.end()};
}

absl::StatusOr<std::vector<std::string>> ListFinishedSegments(const std::string& directory,
                                                              FileSystem& files) {
  ASSIGN_OR_RETURN(const StoredRun run, ScanRun(files, directory));
  std::vector<std::string> paths;
  paths.reserve(run.finished.size());
  for (const StoredSegment& segment : run.finished) paths.push_back(segment.path);
  return paths;
}

}  // namespace graphtap
