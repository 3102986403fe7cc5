#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "graphtap/base/mutex.h"
#include "tests/support/fakes.h"

namespace graphtap {

// Files in memory that can fail, stall, and lose what a power cut would lose.
class MemoryFileSystem final : public FileSystem {
 public:
  struct Call {
    absl::string_view name;  // "open", "write", "sync", "rename" or "remove".
    const std::string& path;
    size_t accepted_bytes = 0;  // How much a write appends. The hook may lower it.
    bool is_ignored = false;    // The hook may set it, to make a sync do nothing.
  };
  using Hook = std::function<absl::Status(Call&)>;

  // `hook` runs, with no lock held, before each call that changes something. If it returns an
  // error, the call fails with that error.
  void SetHook(Hook hook);

  // Makes `after` what a power cut now would leave: the names that were synced, and each file's
  // synced bytes with a torn part of the rest, chosen by `seed`.
  void CutPower(MemoryFileSystem& after, uint64_t seed) const;

  // These skip the hook. Put() makes a new file, and Set() changes one in place.
  void Put(const std::string& path, absl::string_view contents);
  void Set(const std::string& path, absl::string_view contents);
  void Append(const std::string& path, absl::string_view more);
  std::string Get(const std::string& path) const;
  void RemoveTree(const std::string& directory);

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(const std::string& path) override;
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(const std::string& path,
                                                               WriteMode mode) override;
  absl::StatusOr<std::unique_ptr<OwnedFile>> CreateOwned(const std::string& path) override;
  absl::StatusOr<FileInfo> Stat(const std::string& path) override;
  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override;
  absl::StatusOr<bool> IsLocked(const std::string& path) override;
  absl::Status CreateDirectories(const std::string& path) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::Status Remove(const std::string& path) override;
  absl::Status Sync(const std::string& path) override;
  absl::StatusOr<uint64_t> FreeBytes(const std::string& directory) override;

  FakeClock clock;
  std::atomic<uint64_t> bytes_read = 0;
  std::atomic<uint64_t> capacity = uint64_t{1} << 40;  // Affects only FreeBytes(), not writes.

 private:
  class Handle;

  // The fields of every inode are guarded by `mutex_`.
  struct Inode {
    std::string bytes;
    size_t synced_bytes = 0;
    FileInfo info;
    bool is_locked = false;
  };
  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  absl::StatusOr<std::unique_ptr<OwnedFile>> Open(const std::string& path, WriteMode mode)
      ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status RunHook(Call& call) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status RunHook(absl::string_view name, const std::string& path) ABSL_LOCKS_EXCLUDED(mutex_);
  void Touch(Inode& inode) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Link(const std::string& path, std::shared_ptr<Inode> inode)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LinkDirectories(const std::string& path) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  Hook hook_ ABSL_GUARDED_BY(mutex_);
  Names names_ ABSL_GUARDED_BY(mutex_);
  Names synced_names_ ABSL_GUARDED_BY(mutex_);  // The names that a power cut would leave.
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace graphtap
