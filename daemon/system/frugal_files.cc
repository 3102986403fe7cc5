#include "daemon/system/frugal_files.h"

#include <condition_variable>
#include <mutex>

#include "base/status.h"

namespace graphtap {
namespace {

constexpr int kMaxBrieflyOpen = 32;
constexpr int kMaxKeptOpen = kMaxSegmentDescriptors - kMaxBrieflyOpen;

// A lock that several may hold. libstdc++ 12's semaphore can miss a wake-up.
class Permits {
 public:
  explicit Permits(int count) : count_(count) {}

  void lock() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return count_ > 0; });
    --count_;
  }
  bool try_lock() {
    const std::lock_guard lock(mutex_);
    if (count_ <= 0) return false;
    --count_;
    return true;
  }
  void unlock() {
    const std::lock_guard lock(mutex_);
    ++count_;
    returned_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable returned_;
  int count_;
};

class KeptFile final : public WritableFile {
 public:
  KeptFile(std::unique_lock<Permits> permit, std::unique_ptr<WritableFile> file)
      : permit_(std::move(permit)), file_(std::move(file)) {}

  absl::StatusOr<size_t> AppendSome(absl::string_view data) override {
    return file_->AppendSome(data);
  }
  absl::Status Sync() override { return file_->Sync(); }

 private:
  const std::unique_lock<Permits> permit_;
  const std::unique_ptr<WritableFile> file_;
};

class ReopenedFile final : public WritableFile {
 public:
  ReopenedFile(Permits* permits, std::string path) : permits_(*permits), path_(std::move(path)) {}

  absl::StatusOr<size_t> AppendSome(absl::string_view data) override {
    const std::lock_guard permit(permits_);
    // Or a segment that someone has deleted would be made anew, without its header.
    RETURN_IF_ERROR(LocalFileSystem().Stat(path_).status());
    ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForWriting(path_, WriteMode::kAppend));
    return file->AppendSome(data);
  }

  absl::Status Sync() override {
    const std::lock_guard permit(permits_);
    return LocalFileSystem().Sync(path_);
  }

 private:
  Permits& permits_;
  const std::string path_;
};

class FrugalFiles final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(const std::string& path,
                                                               WriteMode mode) override {
    if (mode != WriteMode::kCreate) return local_.OpenForWriting(path, mode);
    const std::lock_guard brief(brief_);
    ASSIGN_OR_RETURN(std::unique_ptr<WritableFile> file, local_.OpenForWriting(path, mode));
    if (std::unique_lock permit(kept_, std::try_to_lock); permit.owns_lock())
      return std::make_unique<KeptFile>(std::move(permit), std::move(file));
    return std::make_unique<ReopenedFile>(&brief_, path);
  }

  absl::Status Sync(const std::string& path) override {
    const std::lock_guard permit(syncs_);
    return local_.Sync(path);
  }

  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(const std::string& path) override {
    return local_.OpenForReading(path);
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
  absl::StatusOr<uint64_t> FreeBytes(const std::string& directory) override {
    return local_.FreeBytes(directory);
  }

 private:
  FileSystem& local_ = LocalFileSystem();
  Permits kept_{kMaxKeptOpen};
  Permits brief_{kMaxBrieflyOpen / 2};
  Permits syncs_{kMaxBrieflyOpen / 2};  // Apart, so that slow syncs hold up no write.
};

}  // namespace

std::unique_ptr<FileSystem> MakeFrugalFiles() { return std::make_unique<FrugalFiles>(); }

}  // namespace graphtap
