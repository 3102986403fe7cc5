#include "base/status.h"
#include "graphtap/reader/matcher.h"
#include "graphtap/reader/queries.h"
#include "proto/archive.h"
#include "proto/manifest.h"
#include "proto/segment_name.h"
#include "reader/runs/directory.h"

namespace graphtap {
namespace {

class Lister {
 public:
  Lister(const ReadOptions& options, Matcher matcher)
      : files_(*options.files), filter_(options.filter), matcher_(std::move(matcher)) {}

  void Walk(const RunLocation& location) {
    if (location.IsLoop(files_)) return;
    const absl::StatusOr<DirectoryListing> names = ListRun(location, files_);
    if (!names.ok()) return listing.notices.push_back(Unreadable(location.name(), names.status()));
    has_files |= !names->event_files.empty();
    if (!names->event_files.empty() && matcher_.WantsRun(location.name())) AddRun(location, *names);
    for (const std::string& name : names->subdirectories) Walk(location.Child(name));
  }

  LogListing listing;
  bool has_files = false;

 private:
  void AddRun(const RunLocation& location, const DirectoryListing& directory) {
    const std::vector<std::string>& names = directory.event_files;
    Manifest manifest = LoadManifest(files_, location.directory).value_or(ManifestPart()).segments;
    for (const std::string& name : directory.older_manifests)
      manifest.merge(
          LoadManifest(files_, location.directory, name).value_or(ManifestPart()).segments);
    LogRun& run = listing.runs.emplace_back(LogRun{location.name()});
    for (const std::string& name : names) {
      LogFile file{name, JoinPath(location.relative, name), location.PathOf(name)};
      const absl::StatusOr<FileInfo> info = StatSegment(files_, file.path);
      // Retention may delete a segment at any time.
      if (absl::IsNotFound(info.status()) && SegmentName::Parse(name)) continue;
      if (!info.ok()) {
        listing.notices.push_back(Unreadable(file.relative_path, info.status()));
        continue;
      }
      file.bytes = info->size;
      file.disk_bytes = info->size;
      if (const auto archive = ArchivePathOf(file.path); archive && !files_.Stat(file.path).ok()) {
        file.archive_path = JoinPath(location.relative, archive->substr(archive->rfind('/') + 1));
        file.disk_bytes = files_.Stat(*archive).value_or(FileInfo()).size;
      }
      if (name != names.back()) file.finalized_bytes = file.bytes;
      if (const auto entry = manifest.find(name); entry != manifest.end()) {
        file.finalized_bytes = entry->second.bytes();
        file.is_wanted =
            file.bytes != entry->second.bytes() || MayPassFilter(entry->second, filter_);
      }
      run.files.push_back(std::move(file));
    }
  }

  FileSystem& files_;
  const Filter& filter_;
  const Matcher matcher_;
};

absl::Status NoEventFiles(const std::string& path) {
  return absl::NotFoundError(
      absl::StrCat("no file under ", path,
                   " has \"tfevents\" in its name; give any other TFRecord file by its own path"));
}

}  // namespace

absl::StatusOr<LogListing> ListLog(const std::string& path, const ReadOptions& options) {
  ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(options.filter));
  RETURN_IF_ERROR(StatSegment(*options.files, path).status());
  Lister lister(options, std::move(matcher));
  lister.Walk(RunLocation::Root(path, *options.files));
  if (!lister.has_files && lister.listing.notices.empty()) return NoEventFiles(path);
  std::ranges::sort(lister.listing.runs, {},
                    [](const LogRun& run) { return run.name == "." ? "" : run.name; });
  for (LogRun& run : lister.listing.runs) run.root = path;
  return std::move(lister.listing);
}

}  // namespace graphtap
