#include "daemon/work/in_flight_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/background_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "base/units.h"
#include "daemon/system/shared_memory.h"

namespace graphtap {
namespace {

constexpr uint64_t kMaxFileBytes = 64 * kMiB;
constexpr absl::Duration kCopyPeriod = absl::Milliseconds(100);
constexpr int kCopiesBetweenChecks = 10;

}  // namespace

absl::StatusOr<std::unique_ptr<InFlightFile>> InFlightFile::Open(const std::string& path,
                                                                 size_t bytes,
                                                                 std::string& previous) {
  std::unique_ptr<InFlightFile> file(new InFlightFile(path, bytes));
  // A full disk never stops the models. Each run still has its own lock.
  if (const absl::Status status = file->Lock(); !absl::IsResourceExhausted(status))
    RETURN_IF_ERROR(status);
  previous = ReadFile(LocalFileSystem(), path, kMaxFileBytes).value_or("");
  file->RemakeIfLost();
  return file;
}

InFlightFile::~InFlightFile() {
  thread_ = {};
  if (lock_ != nullptr && !is_kept_) LocalFileSystem().Remove(path_).IgnoreError();
}

absl::Status InFlightFile::Lock() {
  FileSystem& files = LocalFileSystem();
  const auto identify = [&] { return files.Stat(path_ + ".lock").value_or(FileInfo()).identity; };
  if (lock_ != nullptr && identify() == lock_identity_) return absl::OkStatus();
  lock_.reset();
  RETURN_IF_ERROR(files.CreateDirectories(std::filesystem::path(path_).parent_path()));
  ASSIGN_OR_RETURN(lock_, files.OpenForWriting(path_ + ".lock", WriteMode::kLock));
  lock_identity_ = identify();
  return absl::OkStatus();
}

// Returns whether the file was deleted, replaced or cut short, and is now there again.
bool InFlightFile::RemakeIfLost() {
  if (!Lock().ok()) return false;
  struct stat named{};
  struct stat held{};
  if (stat(path_.c_str(), &named) == 0 && fstat(file_.get(), &held) == 0 &&
      named.st_ino == held.st_ino && named.st_size >= static_cast<off_t>(bytes_))
    return false;
  Descriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0640));
  if (!file.valid()) return false;
  // With its blocks set aside, it can still be written once the disk is full.
  (void)posix_fallocate(file.get(), 0, static_cast<off_t>(bytes_));
  descriptor_ = file.get();
  file_ = std::move(file);
  return true;
}

absl::Status InFlightFile::Start(std::function<std::string()> snapshot) {
  snapshot_ = std::move(snapshot);
  Write(snapshot_());
  return StartThread(thread_, [this](const std::stop_token& stop) { Work(stop); });
}

void InFlightFile::Work(const std::stop_token& stop) {
  BlockSignalsOnThisThread();
  SharedMemory::FreeOrphans();
  std::string written;
  for (int turn = 1; !stop.stop_requested(); turn = (turn + 1) % kCopiesBetweenChecks) {
    if (turn == 0 && RemakeIfLost()) written.clear();
    if (std::string table = snapshot_(); table != written && Write(table))
      written = std::move(table);
    SleepUnlessStopped(stop, kCopyPeriod);
  }
}

void InFlightFile::Finish(bool keeps_file) {
  thread_ = {};
  is_kept_ = keeps_file;
  if (!keeps_file) return;
  RemakeIfLost();
  if (Write(snapshot_())) fdatasync(file_.get());
}

bool InFlightFile::Write(absl::string_view bytes) const {
  return pwrite(descriptor_, bytes.data(), bytes.size(), 0) == std::ssize(bytes);
}

}  // namespace graphtap
