#include "daemon/system/descriptor_cache.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "base/status.h"
#include "graphtap/base/mutex.h"

namespace graphtap {
namespace {

constexpr int kMaxBrieflyOpen = 32;

// A counting semaphore. That of libstdc++ 12 can miss a wake-up. The methods have the names that
// std::lock_guard expects.
class Permits {
 public:
  explicit Permits(int count) : count_(count) {}

  void lock() {
    const MutexLock lock(mutex_);
    while (count_ <= 0) returned_.Wait(mutex_);
    --count_;
  }
  bool try_lock() {
    const MutexLock lock(mutex_);
    if (count_ <= 0) return false;
    --count_;
    return true;
  }
  void unlock() {
    const MutexLock lock(mutex_);
    ++count_;
    returned_.Signal();
  }

 private:
  Mutex mutex_;
  CondVar returned_;
  int count_ ABSL_GUARDED_BY(mutex_);
};

// A file that stays open.
class KeptFile final : public OwnedFile {
 public:
  KeptFile(std::unique_lock<Permits> permit, std::unique_ptr<OwnedFile> file)
      : permit_(std::move(permit)), file_(std::move(file)) {}

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override {
    return file_->Read(offset, into);
  }
  absl::StatusOr<FileInfo> Stat() override { return file_->Stat(); }
  absl::StatusOr<size_t> AppendSome(absl::string_view data) override {
    return file_->AppendSome(data);
  }
  absl::Status Sync() override { return file_->Sync(); }
  absl::Status Truncate(uint64_t size) override { return file_->Truncate(size); }

 private:
  const std::unique_lock<Permits> permit_;
  const std::unique_ptr<OwnedFile> file_;
};

// A file that is opened by name for each call. Once the name leads to another file, or to none,
// every call fails with NOT_FOUND.
class ReopenedFile final : public OwnedFile {
 public:
  ReopenedFile(Permits* permits, std::string path, uint64_t identity)
      : permits_(*permits), path_(std::move(path)), identity_(identity) {}

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override {
    const std::lock_guard permit(permits_);
    RETURN_IF_ERROR(Stat().status());
    ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForReading(path_));
    return file->Read(offset, into);
  }

  absl::StatusOr<FileInfo> Stat() override {
    ASSIGN_OR_RETURN(const FileInfo info, LocalFileSystem().Stat(path_));
    if (info.identity != identity_) return absl::NotFoundError(path_ + " has been replaced");
    return info;
  }

  absl::StatusOr<size_t> AppendSome(absl::string_view data) override {
    const std::lock_guard permit(permits_);
    RETURN_IF_ERROR(Stat().status());
    ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForWriting(path_, WriteMode::kAppend));
    return file->AppendSome(data);
  }

  absl::Status Sync() override {
    const std::lock_guard permit(permits_);
    return LocalFileSystem().Sync(path_);
  }

  absl::Status Truncate(uint64_t size) override {
    RETURN_IF_ERROR(Stat().status());
    if (truncate(path_.c_str(), static_cast<off_t>(size)) == 0) return absl::OkStatus();
    const int error = errno;
    return absl::ErrnoToStatus(error, "cannot shorten " + path_);
  }

 private:
  Permits& permits_;
  const std::string path_;
  const uint64_t identity_;
};

class DescriptorCache final : public FileSystem {
 public:
  explicit DescriptorCache(int max_descriptors) : kept_(max_descriptors - kMaxBrieflyOpen) {}

  absl::StatusOr<std::unique_ptr<OwnedFile>> CreateOwned(const std::string& path) override {
    const std::lock_guard brief(brief_);
    ASSIGN_OR_RETURN(std::unique_ptr<OwnedFile> file, local_.CreateOwned(path));
    if (std::unique_lock permit(kept_, std::try_to_lock); permit.owns_lock())
      return std::make_unique<KeptFile>(std::move(permit), std::move(file));
    ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
    return std::make_unique<ReopenedFile>(&brief_, path, info.identity);
  }

  absl::Status Sync(const std::string& path) override {
    const std::lock_guard permit(syncs_);
    return local_.Sync(path);
  }

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(const std::string& path) override {
    return local_.OpenForReading(path);
  }
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(const std::string& path,
                                                               WriteMode mode) override {
    return local_.OpenForWriting(path, mode);
  }
  absl::StatusOr<FileInfo> Stat(const std::string& path) override { return local_.Stat(path); }
  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override {
    return local_.List(directory);
  }
  absl::StatusOr<bool> IsLocked(const std::string& path) override { return local_.IsLocked(path); }
  absl::Status CreateDirectories(const std::string& path) override {
    return local_.CreateDirectories(path);
  }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return local_.Rename(from, to);
  }
  absl::Status Remove(const std::string& path) override { return local_.Remove(path); }
  absl::Status CopyPermissions(const std::string& from, const std::string& to) override {
    return local_.CopyPermissions(from, to);
  }
  absl::StatusOr<uint64_t> FreeBytes(const std::string& directory) override {
    return local_.FreeBytes(directory);
  }

 private:
  FileSystem& local_ = LocalFileSystem();
  Permits kept_;
  Permits brief_{kMaxBrieflyOpen / 2};
  Permits syncs_{kMaxBrieflyOpen / 2};  // Syncs have their own, so that they delay no write.
};

}  // namespace

int MaxSegmentDescriptors() {
  constexpr rlim_t kFewestKept = 128;
  constexpr rlim_t kMostKept = 1024;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>(std::clamp(limit.rlim_max / 8, kFewestKept, kMostKept)) + kMaxBrieflyOpen;
}

std::unique_ptr<FileSystem> MakeDescriptorCache(int max_descriptors) {
  return std::make_unique<DescriptorCache>(max_descriptors);
}

}  // namespace graphtap
