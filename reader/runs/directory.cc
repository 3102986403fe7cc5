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

// rsync, rclone, the AWS CLI and gsutil build the next version of NAME beside it. macOS keeps
// attributes in "._NAME".
bool IsCompanion(const std::string& name, const std::vector<std::string>& sorted_names) {
  static const std::array<RE2, 3> kTemporaryNames = {
      RE2(R"(\.(.+)\.\w{6})"), RE2(R"((.+)\.\w{8}\.partial)"),
      RE2(R"((.+)(?:\.[[:xdigit:]]{8}|_\.gstmp|\.part(?:ial)?|\.tmp))")};
  if (absl::StartsWith(name, "._")) return true;
  if (absl::EndsWith(name, ".graphtap") || absl::EndsWith(name, ".v2")) return false;  // Most do.
  return std::ranges::any_of(kTemporaryNames, [&](const RE2& pattern) {
    std::string original;
    return RE2::FullMatch(name, pattern, &original) &&
           std::ranges::binary_search(sorted_names, original);
  });
}

}  // namespace

RunPlace RunPlace::Root(const std::string& path, FileSystem& files) {
  const std::filesystem::path whole(path);
  const absl::StatusOr<FileInfo> info = files.Stat(path);
  if (info.ok() ? info->is_directory : !IsEventFileName(whole.filename().native())) return {path};
  return {whole.has_parent_path() ? whole.parent_path() : ".", "", whole.filename()};
}

RunPlace RunPlace::Of(const LogRun& run, FileSystem& files) {
  const RunPlace root = Root(run.root, files);
  return run.name == "." ? root : root.Child(run.name);
}

RunPlace RunPlace::Child(const std::string& subdirectory) const {
  return {PathOf(subdirectory), JoinPath(relative, subdirectory)};
}

bool RunPlace::IsLoop(FileSystem& files) const {
  if (relative.empty()) return false;
  const absl::StatusOr<FileInfo> own = files.Stat(directory);
  std::string parent = directory;
  for (auto levels = std::ranges::count(relative, '/') + 1; own.ok() && levels > 0; --levels) {
    parent.resize(std::max<size_t>(parent.rfind('/'), 1));  // The root keeps its slash.
    if (files.Stat(parent).value_or(FileInfo()).identity == own->identity) return true;
  }
  return false;
}

absl::StatusOr<DirectoryListing> ListRun(const RunPlace& place, FileSystem& files) {
  DirectoryListing listing;
  if (!place.only_file.empty()) {
    if (StatSegment(files, place.PathOf(place.only_file)).ok())
      listing.event_files = {place.only_file};
    return listing;
  }
  ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, ListWithArchives(files, place.directory));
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
                       [&](const std::string& name) { return !IsCompanion(name, names); });
  return listing;
}

Notice Unreadable(std::string relative_path, const absl::Status& status) {
  return {Notice::Type::kUnreadable, std::move(relative_path), 0, 0, std::string(status.message())};
}

}  // namespace graphtap
