#include "daemon/versions/bucket_mirror.h"

#include <ranges>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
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

absl::Status BucketMirror::Refresh(absl::Duration time_limit) {
  deadline_ = SystemClock().Elapsed() + time_limit;
  is_behind_ = false;
  is_listed_ = false;
  fetched_.clear();
  RETURN_IF_ERROR(LocalFileSystem().CreateDirectories(files_));
  ASSIGN_OR_RETURN(const FileInfo info, store_->Stat(url_));
  is_listed_ = true;
  absl::Status status = info.is_directory ? RefreshDirectory() : RefreshFile();
  is_listed_ = status.ok();
  return status;
}

absl::Status BucketMirror::RefreshFile() {
  // A directory is taken for a model if it has a file of one of these names.
  const std::string name =
      absl::EndsWithIgnoreCase(url_, ".onnx") ? "model.onnx" : "model.graphdef";
  fetched_.insert("");
  copying_.clear();
  Prune("", {{name}});
  RETURN_IF_ERROR(CopyObject(url_, name));
  return MarkWhole();
}

absl::Status BucketMirror::RefreshDirectory() {
  ASSIGN_OR_RETURN(std::vector<DirectoryEntry> entries, store_->List(url_));
  if (std::ranges::any_of(entries, IsModelsMainFile)) return Fetch(files_).status();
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
    RETURN_IF_ERROR(MarkWhole());
  }
  return LocalFileSystem().Stat(WholeMark(name)).ok();
}

absl::Status BucketMirror::MarkWhole() const {
  if (is_behind_ || LocalFileSystem().Stat(WholeMark(copying_)).ok()) return absl::OkStatus();
  return WriteFile(LocalFileSystem(), WholeMark(copying_), "");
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

  if (is_behind_) return absl::OkStatus();
  const Path draft = directory_ / "download";
  absl::Status status = Download(url, info, draft);
  if (is_behind_) return status;
  transfer_.reset();
  if (!status.ok()) {
    local.Remove(draft).IgnoreError();
    return status;
  }
  Remove(name);
  for (const Path& root : {files_, origins_})
    RETURN_IF_ERROR(local.CreateDirectories((root / name).parent_path()));
  RETURN_IF_ERROR(local.Rename(draft, files_ / name));
  return WriteFile(local, origins_ / name, origin);
}

absl::StatusOr<BucketMirror::Transfer> BucketMirror::BeginTransfer(const std::string& url,
                                                                   const FileInfo& info,
                                                                   const Path& draft) {
  // The records are usually on the same disk, and must not find it full.
  constexpr uint64_t kRoomToLeave = 128 * kMiB;
  ASSIGN_OR_RETURN(const uint64_t free_bytes, LocalFileSystem().FreeBytes(directory_));
  if (free_bytes < info.size + kRoomToLeave) {
    return absl::ResourceExhaustedError(absl::StrCat(url, " has ", FormatBytes(info.size), ", and ",
                                                     directory_.string(), " has only ",
                                                     FormatBytes(free_bytes), " free"));
  }
  Transfer transfer{info.identity};
  ASSIGN_OR_RETURN(transfer.object, store_->OpenForReading(url));
  ASSIGN_OR_RETURN(transfer.draft, LocalFileSystem().OpenForWriting(draft, WriteMode::kOverwrite));
  return transfer;
}

absl::Status BucketMirror::Download(const std::string& url, const FileInfo& info,
                                    const Path& draft) {
  if (!transfer_ || transfer_->identity != info.identity) {
    ASSIGN_OR_RETURN(transfer_, BeginTransfer(url, info, draft));
  }
  std::string block;
  for (uint64_t& offset = transfer_->offset; offset < info.size;) {
    block.resize(std::min<uint64_t>(info.size - offset, kDownloadBlockBytes));
    ASSIGN_OR_RETURN(const size_t count, transfer_->object->Read(offset, block));
    if (count < block.size()) return absl::UnavailableError(url + " changed while it was read");
    RETURN_IF_ERROR(transfer_->draft->Append(block));
    offset += count;
    is_behind_ = offset < info.size && SystemClock().Elapsed() > deadline_;
    if (is_behind_) return absl::OkStatus();
  }
  return transfer_->draft->Sync();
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
  if (!is_listed_ || is_behind_) return;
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
}

}  // namespace graphtap
