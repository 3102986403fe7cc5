#include "reader/runs/directory.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include <absl/strings/match.h>
#include <re2/re2.h>

#include "base/status.h"
#include "proto/archive.h"
#include "proto/manifest.h"
#include "proto/segment_name.h"

namespace graphtap {
namespace {

// Returns whether another tool keeps this file beside a record file. rsync, rclone, the AWS CLI and
// gsutil build the next version of NAME under a similar name, and macOS keeps attributes in
// "._NAME".
bool IsSidecar(const std::string& name, const std::vector<std::string>& sorted_names) {
  static const std::array<RE2, 3> kTemporaryNames = {
      RE2(R"(\.(.+)\.\w{6})"), RE2(R"((.+)\.\w{8}\.partial)"),
      RE2(R"((.+)(?:\.[[:xdigit:]]{8}|_\.gstmp|\.part(?:ial)?|\.tmp))")};
  if (absl::StartsWith(name, "._")) return true;
  // Most files end in one of these, and so need no regular expression.
  if (absl::EndsWith(name, ".graphtap") || absl::EndsWith(name, ".v2")) return false;
  return std::ranges::any_of(kTemporaryNames, [&](const RE2& pattern) {
    std::string original;
    return RE2::FullMatch(name, pattern, &original) &&
           std::ranges::binary_search(sorted_names, original);
  });
}

}  // namespace

RunLocation RunLocation::Root(const std::string& path, FileSystem& files) {
  const std::filesystem::path whole(path);
  const absl::StatusOr<FileInfo> info = files.Stat(path);
  const bool is_directory =
      info.ok() ? info->is_directory : !IsEventFileName(whole.filename().native());
  if (is_directory) return {path};
  return {whole.has_parent_path() ? whole.parent_path() : ".", "", whole.filename()};
}

RunLocation RunLocation::Of(const LogRun& run, FileSystem& files) {
  const RunLocation root = Root(run.root, files);
  return run.name == "." ? root : root.Child(run.name);
}

RunLocation RunLocation::Child(const std::string& subdirectory) const {
  return {PathOf(subdirectory), JoinPath(relative, subdirectory)};
}

bool RunLocation::IsLoop(FileSystem& files) const {
  if (relative.empty()) return false;
  const absl::StatusOr<FileInfo> own = files.Stat(directory);
  std::string parent = directory;
  for (auto levels = std::ranges::count(relative, '/') + 1; own.ok() && levels > 0; --levels) {
    parent.resize(std::max<size_t>(parent.rfind('/'), 1));  // The root keeps its slash.
    if (files.Stat(parent).value_or(FileInfo()).identity == own->identity) return true;
  }
  return false;
}

absl::StatusOr<DirectoryListing> ListRun(const RunLocation& location, FileSystem& files) {
  DirectoryListing listing;
  if (!location.only_file.empty()) {
    if (StatSegment(files, location.PathOf(location.only_file)).ok())
      listing.event_files = {location.only_file};
    return listing;
  }
  ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries,
                   ListWithArchives(files, location.directory));
  std::vector<std::string> names;
  for (auto& [name, is_directory, is_link] : entries) {
    if (is_directory) {
      listing.subdirectories.push_back(std::move(name));
    } else if (IsEventFileName(name)) {
      names.push_back(std::move(name));
    } else if (IsOlderManifestName(name)) {
      listing.older_manifests.push_back(std::move(name));
    }
  }
  std::ranges::copy_if(names, std::back_inserter(listing.event_files),
                       [&](const std::string& name) { return !IsSidecar(name, names); });
  return listing;
}

bool MayPassFilter(const proto::FinishedSegment& segment, const Filter& filter) {
  const auto& range = segment.range();
  return !segment.has_range() ||
         (range.max_step() >= filter.min_step && range.min_step() <= filter.max_step &&
          range.max_wall_time() >= filter.min_wall_time &&
          range.min_wall_time() <= filter.max_wall_time);
}

Notice Unreadable(std::string relative_path, const absl::Status& status) {
  return {Notice::Type::kUnreadable, std::move(relative_path), 0, 0, std::string(status.message())};
}

}  // namespace graphtap
