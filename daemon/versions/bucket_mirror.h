#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>

#include "daemon/config/job_config.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

// Keeps a local copy of a model that is in a bucket, so that the rest of the daemon sees only local
// files. Every version in the bucket has a directory in the copy, but that stays empty until the
// version is wanted. Not thread-safe.
class BucketMirror {
 public:
  // Once `cancelled` is set, requests to the store fail. It may be null.
  BucketMirror(const BucketConfig& config, const std::atomic<bool>* cancelled);

  // Lists the bucket, and makes the copy's directories match it. A model with no versions is
  // fetched as well. After a failure the copy has the versions that it had before.
  //
  // This and the calls of Fetch() that follow it download for at most `time_limit` in all. If that
  // does not suffice, the mirror is behind, and the next Refresh() goes on from there.
  absl::Status Refresh(absl::Duration time_limit);
  bool is_behind() const { return is_behind_; }

  // Brings one directory of the copy up to date, unless the last Refresh() failed. Returns whether
  // it is whole. `path` is that of a version, or of the whole copy if it has none.
  absl::StatusOr<bool> Fetch(const std::filesystem::path& path);

  // Frees the disk of the versions that were not fetched since the last Refresh(). The latest of
  // them stays, so that a request from just before a swap can be replayed.
  void Tidy();

 private:
  using Path = std::filesystem::path;

  // An object that is being copied to a draft.
  struct Transfer {
    uint64_t identity = 0;
    std::unique_ptr<ReadableFile> object;
    std::unique_ptr<WritableFile> draft;
    uint64_t offset = 0;
  };

  absl::Status RefreshFile();
  absl::Status RefreshDirectory();
  absl::Status CopyTree(const std::string& url, const Path& name, int depth);
  absl::Status CopyObject(const std::string& url, const Path& name);
  absl::Status Download(const std::string& url, const FileInfo& info, const Path& draft);
  absl::StatusOr<Transfer> BeginTransfer(const std::string& url, const FileInfo& info,
                                         const Path& draft);
  void Prune(const Path& name, const std::vector<DirectoryEntry>& wanted);
  void Remove(const Path& name);
  absl::Status MarkWhole() const;
  Path WholeMark(const Path& name) const;

  const std::string url_;
  const Path directory_;
  const Path files_;

  // For each file, one of the same name here says which object it is a copy of.
  const Path origins_;

  const std::unique_ptr<FileSystem> store_;
  std::optional<Transfer> transfer_;
  absl::Duration deadline_;
  bool is_behind_ = false;
  bool is_listed_ = false;
  std::set<Path> fetched_;  // These, like each `name` above, start at `files_`.
  Path copying_;            // The one of them that is being brought up to date.
};

}  // namespace graphtap
