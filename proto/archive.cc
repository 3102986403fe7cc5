#include "proto/archive.h"

#include <algorithm>

#include "base/status.h"
#include "proto/archive_format.h"
#include "proto/segment_name.h"

namespace graphtap {
namespace {

size_t NameStart(const std::string& path) { return path.rfind('/') + 1; }

// Calls `plain` for the segment, or else `archived` for its archive. One of the two files always
// exists, but it may be the other one by the time of the second call, so there is a third.
template <typename Plain, typename Archived>
auto EitherCopy(const std::string& path, Plain plain, Archived archived) -> decltype(plain()) {
  if (SegmentName::ParseArchive(path.substr(NameStart(path)))) return archived(path);
  auto result = plain();
  if (!absl::IsNotFound(result.status())) return result;
  const std::optional<std::string> archive_path = ArchivePathOf(path);
  if (!archive_path) return result;
  result = archived(*archive_path);
  return absl::IsNotFound(result.status()) ? plain() : std::move(result);
}

}  // namespace

std::optional<std::string> ArchivePathOf(const std::string& path) {
  const std::optional<SegmentName> name = SegmentName::Parse(path.substr(NameStart(path)));
  if (!name) return std::nullopt;
  return path.substr(0, NameStart(path)) + name->ToArchiveString();
}

absl::StatusOr<std::unique_ptr<ReadableFile>> OpenSegment(FileSystem& files,
                                                          const std::string& path) {
  const auto archived =
      [&](const std::string& archive_path) -> absl::StatusOr<std::unique_ptr<ReadableFile>> {
    ASSIGN_OR_RETURN(std::unique_ptr<ReadableFile> archive, files.OpenForReading(archive_path));
    return DecodeArchive(std::move(archive), OnDamagedArchive::kSalvage);
  };
  return EitherCopy(path, [&] { return files.OpenForReading(path); }, archived);
}

absl::StatusOr<FileInfo> StatSegment(FileSystem& files, const std::string& path) {
  const auto archived = [&](const std::string& archive_path) -> absl::StatusOr<FileInfo> {
    ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> archive,
                     files.OpenForReading(archive_path));
    absl::StatusOr<FileInfo> info = ReadArchiveHeader(*archive);
    return absl::IsDataLoss(info.status()) ? archive->Stat() : info;
  };
  return EitherCopy(path, [&] { return files.Stat(path); }, archived);
}

absl::StatusOr<std::vector<DirectoryEntry>> ListWithArchives(FileSystem& files,
                                                             const std::string& directory) {
  ASSIGN_OR_RETURN(const FileInfo before, files.Stat(directory));
  ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, files.List(directory));
  // A listing can miss both names of a segment that is being archived, so a directory that changed
  // meanwhile is listed again. Segments newer than all in the first listing are left out, because
  // the second listing could have a gap before them.
  if (files.Stat(directory).value_or(before) != before) {
    int64_t last_index = 0;
    const auto index_of = [](const DirectoryEntry& entry) {
      std::optional<SegmentName> name = SegmentName::Parse(entry.name);
      if (!name) name = SegmentName::ParseArchive(entry.name);
      return name ? name->index : 0;
    };
    for (const DirectoryEntry& entry : entries) last_index = std::max(last_index, index_of(entry));
    ASSIGN_OR_RETURN(const std::vector<DirectoryEntry> again, files.List(directory));
    std::ranges::copy_if(again, std::back_inserter(entries), [&](const DirectoryEntry& entry) {
      return index_of(entry) > 0 && index_of(entry) < last_index;
    });
  }
  for (DirectoryEntry& entry : entries) {
    if (const auto name = SegmentName::ParseArchive(entry.name); name && !entry.is_directory)
      entry.name = name->ToString();
  }
  std::ranges::sort(entries, {}, &DirectoryEntry::name);
  entries.erase(std::ranges::unique(entries, {}, &DirectoryEntry::name).begin(), entries.end());
  return entries;
}

}  // namespace graphtap
