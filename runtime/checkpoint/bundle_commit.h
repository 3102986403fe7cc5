// Replaces a checkpoint so that any reader, TensorFlow too, finds the whole old one or the whole
// new one, wherever a crash or a failed call stops it.
//
// A shard's name holds the number of shards, and the index says that number. So new shards that are
// given another number than the old index's disturb nothing, and the rename of the index is the one
// step that counts. If the number must stay the same, the checkpoint is replaced twice: first with
// one shard more, which is never opened, and then with copies under the usual names.
#pragma once

#include <optional>

#include "runtime/checkpoint/bundle_index.h"

namespace graphtap {

class BundleCommit {
 public:
  // Starts a commit, and makes the directory. Fails with UNAVAILABLE while another commit to that
  // prefix is under way. `files` must outlive the commit.
  static absl::StatusOr<std::unique_ptr<BundleCommit>> Begin(FileSystem& files,
                                                             const std::string& prefix);
  BundleCommit(const BundleCommit&) = delete;
  ~BundleCommit();

  // Returns where a new shard can be written. Whatever is left there is removed with the commit.
  std::string draft_path() const { return prefix_ + ".data.draft"; }

  // Makes the new checkpoint the current one. `shards` are synced files, in the order of the
  // index's ids. They are moved.
  absl::Status Finish(BundleIndex index, const std::vector<std::string>& shards);

 private:
  BundleCommit(FileSystem& files, std::string prefix, std::unique_ptr<WritableFile> lock)
      : files_(files), prefix_(std::move(prefix)), lock_(std::move(lock)) {}

  absl::StatusOr<std::optional<int>> CountOldShards() const;
  absl::Status Replace(const BundleIndex& index, const std::vector<std::string>& shards,
                       std::optional<int> old_count);
  absl::Status Copy(const std::string& from, const std::string& to);
  std::vector<std::string> ListShards(int count) const;
  bool IsAmong(const std::string& path, const std::vector<std::string>& others) const;

  FileSystem& files_;
  const std::string prefix_;
  const std::unique_ptr<WritableFile> lock_;
};

}  // namespace graphtap
