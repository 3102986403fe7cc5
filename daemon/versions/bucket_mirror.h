#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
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
  absl::Status Refresh();

  // Brings one directory of the copy up to date, unless the last Refresh() failed. Returns whether
  // it is whole. `path` is that of a version, or of the whole copy if it has none.
  absl::StatusOr<bool> Fetch(const std::filesystem::path& path);

  // Frees the disk of the versions that were not fetched since the last Refresh(). The latest of
  // them stays, so that a request from just before a swap can be replayed.
  void Tidy();

 private:
  using Path = std::filesystem::path;

  absl::Status RefreshDirectory();
  absl::Status CopyTree(const std::string& url, const Path& name, int depth);
  absl::Status CopyObject(const std::string& url, const Path& name);
  absl::Status Download(const std::string& url, uint64_t size, const Path& to);
  void Prune(const Path& name, const std::vector<DirectoryEntry>& wanted);
  void Remove(const Path& name);
  Path WholeMark(const Path& name) const;

  const std::string url_;
  const Path directory_;
  const Path files_;

  // For each file, one of the same name here says which object it is a copy of.
  const Path origins_;

  const std::unique_ptr<FileSystem> store_;
  bool is_listed_ = false;
  std::set<Path> fetched_;  // These, like each `name` above, start at `files_`.
  Path copying_;            // The one of them that is being brought up to date.
};

}  // namespace graphtap
