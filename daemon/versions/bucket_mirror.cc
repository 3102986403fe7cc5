#include "daemon/versions/bucket_mirror.h"

#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/store/object_store.h"
#include "recorder/model_versions.h"

namespace graphtap {
namespace {

constexpr int kMaxBucketDepth = 8;
constexpr size_t kDownloadBlockBytes = 8 * kMiB;

bool IsVersionDirectory(const DirectoryEntry& entry) {
  return entry.is_directory && std::ranges::all_of(entry.name, absl::ascii_isdigit);
}

bool IsModelsMainFile(const DirectoryEntry& entry) {
  return absl::StartsWith(entry.name, "saved_model.pb") || entry.name == "model.savedmodel" ||
         entry.name == "model.graphdef" || absl::EndsWithIgnoreCase(entry.name, ".onnx");
}

}  // namespace

BucketMirror::BucketMirror(const BucketConfig& config, const std::atomic<bool>* cancelled)
    : url_(config.url),
      directory_(config.cache),
      files_(config.files()),
      origins_(directory_ / "origins"),
      store_(
          MakeStoreFileSystem({absl::Milliseconds(500), cancelled, /*refuses_replacement=*/true})) {
}

absl::Status BucketMirror::Refresh() {
  is_listed_ = false;
  fetched_.clear();
  RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(files_));
  ASSIGN_OR_RETURN(const FileInfo info, store_->Stat(url_));
  if (info.is_directory) {
    RETURN_IF_ERROR(RefreshDirectory());
  } else {
    // A directory is taken for a model if it has a file of one of these names.
    const std::string name =
        absl::EndsWithIgnoreCase(url_, ".onnx") ? "model.onnx" : "model.graphdef";
    copying_.clear();
    Prune("", {{name}});
    RETURN_IF_ERROR(CopyObject(url_, name));
    RETURN_IF_ERROR(WriteFile(LocalFileSystem(), WholeMark(""), ""));
    fetched_.insert("");
  }
  is_listed_ = true;
  return absl::OkStatus();
}

absl::Status BucketMirror::RefreshDirectory() {
  ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, store_->List(url_));
  if (std::ranges::any_of(entries, IsModelsMainFile)) {
    is_listed_ = true;
    const absl::Status status = Fetch(files_).status();
    is_listed_ = false;
    return status;
  }
  std::erase_if(entries, std::not_fn(IsVersionDirectory));
  copying_.clear();
  Prune("", entries);
  for (const DirectoryEntry& entry : entries)
    RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(files_ / entry.name));
  return absl::OkStatus();
}

absl::StatusOr<bool> BucketMirror::Fetch(const Path& path) {
  const Path name = path == files_ ? Path() : path.filename();
  if (is_listed_ && fetched_.insert(name).second) {
    copying_ = name;
    RETURN_IF_ERROR(CopyTree(JoinPath(url_, name.string()), name, kMaxBucketDepth));
    if (!LocalFileSystem().Stat(WholeMark(name)).ok())
      RETURN_IF_ERROR(WriteFile(LocalFileSystem(), WholeMark(name), ""));
  }
  return LocalFileSystem().Stat(WholeMark(name)).ok();
}

// This file is removed before any of the directory's files changes, and is made again after the
// last. So a mixture of old and new files is never loaded, even after a crash.
std::filesystem::path BucketMirror::WholeMark(const Path& name) const {
  return directory_ / ("whole-" + name.string());
}

absl::Status BucketMirror::CopyTree(const std::string& url, const Path& name, int depth) {
  if (depth == 0) return InvalidArgument(url, " is over ", kMaxBucketDepth, " directories deep");
  ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, store_->List(url));
  // The copy may be under the logdir, where TensorBoard would take a training log for a run.
  std::erase_if(entries,
                [](const auto& entry) { return absl::StrContains(entry.name, "tfevents"); });
  Prune(name, entries);
  for (const DirectoryEntry& entry : entries) {
    const std::string inner = JoinPath(url, entry.name);
    RETURN_IF_ERROR(entry.is_directory ? CopyTree(inner, name / entry.name, depth - 1)
                                       : CopyObject(inner, name / entry.name));
  }
  return absl::OkStatus();
}

absl::Status BucketMirror::CopyObject(const std::string& url, const Path& name) {
  FileSystem& local = LocalFileSystem();
  ASSIGN_OR_RETURN(const FileInfo info, store_->Stat(url));
  const std::string origin = absl::StrCat(info.identity);
  const absl::StatusOr<FileInfo> copy = local.Stat(files_ / name);
  if (copy.ok() && copy->size == info.size &&
      ReadFile(local, origins_ / name, kKiB).value_or("") == origin)
    return absl::OkStatus();

  const Path draft = directory_ / "download";
  if (absl::Status status = Download(url, info.size, draft); !status.ok()) {
    local.Remove(draft).IgnoreError();
    return status;
  }
  Remove(name);
  for (const Path& root : {files_, origins_})
    RETURN_IF_ERROR(local.CreateDirectories((root / name).parent_path()));
  RETURN_IF_ERROR(local.Rename(draft, files_ / name));
  return WriteFile(local, origins_ / name, origin);
}

absl::Status BucketMirror::Download(const std::string& url, uint64_t size, const Path& to) {
  // The records are usually on the same disk, and must not find it full.
  constexpr uint64_t kRoomToLeave = 128 * kMiB;
  ASSIGN_OR_RETURN(const uint64_t free_bytes, LocalFileSystem().FreeBytes(directory_));
  if (free_bytes < size + kRoomToLeave) {
    return absl::ResourceExhaustedError(absl::StrCat(url, " has ", FormatBytes(size), ", and ",
                                                     directory_.string(), " has only ",
                                                     FormatBytes(free_bytes), " free"));
  }
  ASSIGN_OR_RETURN(const auto object, store_->OpenForReading(url));
  ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForWriting(to, WriteMode::kOverwrite));
  std::string block;
  for (uint64_t offset = 0; offset < size; offset += block.size()) {
    block.resize(std::min<uint64_t>(size - offset, kDownloadBlockBytes));
    ASSIGN_OR_RETURN(const size_t count, object->Read(offset, block));
    if (count < block.size()) return absl::UnavailableError(url + " changed while it was read");
    RETURN_IF_ERROR(file->Append(block));
  }
  return file->Sync();
}

// Removes what a directory of the copy has beyond the `wanted` entries.
void BucketMirror::Prune(const Path& name, const std::vector<DirectoryEntry>& wanted) {
  std::set<std::pair<std::string, bool>> kept;
  for (const DirectoryEntry& entry : wanted) kept.emplace(entry.name, entry.is_directory);
  const auto entries = LocalFileSystem().List(files_ / name);
  for (const DirectoryEntry& entry : entries.value_or(std::vector<DirectoryEntry>())) {
    if (!kept.contains({entry.name, entry.is_directory})) Remove(name / entry.name);
  }
}

void BucketMirror::Remove(const Path& name) {
  std::error_code ignored;
  for (const Path& path : {WholeMark(copying_), WholeMark(name), origins_ / name, files_ / name})
    std::filesystem::remove_all(path, ignored);
}

void BucketMirror::Tidy() {
  if (!is_listed_) return;
  copying_.clear();
  std::error_code ignored;
  bool has_kept_one = false;
  const auto versions = ListVersions(files_).value_or(std::map<int64_t, std::string>());
  for (const Path path : versions | std::views::values | std::views::reverse) {
    if (fetched_.contains(path.filename()) || std::filesystem::is_empty(path, ignored)) continue;
    if (has_kept_one) {
      Remove(path.filename());
      std::filesystem::create_directory(path, ignored);
    }
    has_kept_one = true;
  }
  // The job's other copies are of addresses that it no longer has.
  const auto others = LocalFileSystem().List(directory_.parent_path());
  for (const DirectoryEntry& other : others.value_or(std::vector<DirectoryEntry>())) {
    if (other.name != directory_.filename())
      std::filesystem::remove_all(directory_.parent_path() / other.name, ignored);
  }
}

}  // namespace graphtap
