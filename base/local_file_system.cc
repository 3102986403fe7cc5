#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <bit>
#include <cerrno>
#include <filesystem>

#include "base/descriptor.h"
#include "base/status.h"
#include "graphtap/base/file_system.h"

namespace graphtap {
namespace {

absl::Status Errno(absl::string_view action, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path));
}

FileInfo ToFileInfo(const struct stat& status) {
  return {.size = static_cast<uint64_t>(status.st_size),
          .modified = absl::TimeFromTimespec(status.st_mtim),
          .identity = status.st_ino ^ std::rotl(uint64_t{status.st_dev}, 40),
          .is_directory = S_ISDIR(status.st_mode)};
}

absl::StatusOr<Descriptor> Open(const std::string& path, int flags) {
  Descriptor fd(static_cast<int>(TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0666))));
  if (!fd.valid()) return Errno("open", path);
  return fd;
}

// Unlike a classic POSIX lock, this kind belongs to the descriptor, so it also excludes the rest
// of this process. Unlike flock(), it can be queried without being taken.
struct flock WholeFileLock() { return {.l_type = F_WRLCK, .l_whence = SEEK_SET}; }

class LocalFile : public OwnedFile {
 public:
  LocalFile(Descriptor fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) override {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t count = TEMP_FAILURE_RETRY(pread(
          fd_.get(), into.data() + done, into.size() - done, static_cast<off_t>(offset + done)));
      if (count < 0) return Errno("read", path_);
      if (count == 0) break;
      done += count;
    }
    return done;
  }

  absl::StatusOr<FileInfo> Stat() override {
    struct stat status{};
    if (fstat(fd_.get(), &status) != 0) return Errno("examine", path_);
    return ToFileInfo(status);
  }

  absl::StatusOr<size_t> AppendSome(absl::string_view data) override {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd_.get(), data.data(), data.size()));
    if (count < 0) return Errno("write", path_);
    return count;
  }

  absl::Status Sync() override {
    return fdatasync(fd_.get()) == 0 ? absl::OkStatus() : Errno("sync", path_);
  }

  absl::Status Truncate(uint64_t size) override {
    return ftruncate(fd_.get(), static_cast<off_t>(size)) == 0 ? absl::OkStatus()
                                                               : Errno("shorten", path_);
  }

  int descriptor() const { return fd_.get(); }

 private:
  Descriptor fd_;
  std::string path_;
};

// A forked child shares the descriptor, so closing it would not be enough to end the lock.
class LockedFile final : public LocalFile {
 public:
  using LocalFile::LocalFile;
  ~LockedFile() override {
    struct flock lock = WholeFileLock();
    lock.l_type = F_UNLCK;
    if (getpid() == owner_) fcntl(descriptor(), F_OFD_SETLK, &lock);
  }

 private:
  const pid_t owner_ = getpid();
};

class PosixFileSystem final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(const std::string& path) override {
    // Without O_NONBLOCK, opening a FIFO would wait for a writer.
    ASSIGN_OR_RETURN(Descriptor fd, Open(path, O_RDONLY | O_NONBLOCK));
    struct stat status{};
    if (fstat(fd.get(), &status) != 0) return Errno("examine", path);
    if (!S_ISREG(status.st_mode)) {
      return InvalidArgument(
          path, S_ISDIR(status.st_mode) ? " is a directory, not a file" : " is not a regular file");
    }
    return std::make_unique<LocalFile>(std::move(fd), path);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(const std::string& path,
                                                               WriteMode mode) override {
    const int flags = O_WRONLY | O_CREAT | O_APPEND | (mode == WriteMode::kCreate ? O_EXCL : 0) |
                      (mode == WriteMode::kOverwrite ? O_TRUNC : 0);
    ASSIGN_OR_RETURN(Descriptor fd, Open(path, flags));
    if (mode == WriteMode::kLock) {
      struct flock lock = WholeFileLock();
      if (fcntl(fd.get(), F_OFD_SETLK, &lock) != 0) {
        const bool held = errno == EAGAIN || errno == EACCES;
        return held ? absl::UnavailableError(path + " is locked") : Errno("lock", path);
      }
      if (ftruncate(fd.get(), 0) != 0) return Errno("empty", path);
      return std::make_unique<LockedFile>(std::move(fd), path);
    }
    return std::make_unique<LocalFile>(std::move(fd), path);
  }

  absl::StatusOr<std::unique_ptr<OwnedFile>> CreateOwned(const std::string& path) override {
    ASSIGN_OR_RETURN(Descriptor fd, Open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND));
    return std::make_unique<LocalFile>(std::move(fd), path);
  }

  absl::StatusOr<FileInfo> Stat(const std::string& path) override {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return Errno("examine", path);
    return ToFileInfo(status);
  }

  absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(directory.c_str()), &closedir);
    if (stream == nullptr) return Errno("list", directory);
    std::vector<DirectoryEntry> entries;
    while (true) {
      errno = 0;
      const dirent* const entry = readdir(stream.get());
      if (entry == nullptr) break;
      const absl::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      bool is_directory = entry->d_type == DT_DIR;
      if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) {
        const auto target = Stat(JoinPath(directory, name));
        is_directory = target.ok() && target->is_directory;
      }
      std::error_code ignored;
      const bool is_link = entry->d_type == DT_UNKNOWN
                               ? std::filesystem::is_symlink(JoinPath(directory, name), ignored)
                               : entry->d_type == DT_LNK;
      entries.push_back({std::string(name), is_directory, is_link});
    }
    if (errno != 0) return Errno("list", directory);
    return entries;
  }

  absl::StatusOr<bool> IsLocked(const std::string& path) override {
    ASSIGN_OR_RETURN(const Descriptor fd, Open(path, O_RDONLY | O_NONBLOCK));
    struct flock lock = WholeFileLock();
    if (fcntl(fd.get(), F_OFD_GETLK, &lock) != 0) return Errno("query the lock on", path);
    return lock.l_type != F_UNLCK;
  }

  absl::Status CreateDirectories(const std::string& path) override {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (!error) return absl::OkStatus();
    return absl::ErrnoToStatus(error.value(), "cannot create the directory " + path);
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : Errno("rename", from);
  }

  absl::Status Remove(const std::string& path) override {
    return unlink(path.c_str()) == 0 ? absl::OkStatus() : Errno("remove", path);
  }

  absl::Status CopyPermissions(const std::string& from, const std::string& to) override {
    struct stat status{};
    if (stat(from.c_str(), &status) != 0) return Errno("examine", from);
    // Only root may give a file away. Anyone else stays its owner, and has read the original.
    const uid_t owner = geteuid() == 0 ? status.st_uid : geteuid();
    const bool has_group = chown(to.c_str(), owner, status.st_gid) == 0;
    const mode_t mode = status.st_mode & (S_IRWXU | (has_group ? S_IRWXG : 0) | S_IRWXO);
    // A file system with no modes of its own, such as FAT, refuses, and gives both files the same.
    if (chmod(to.c_str(), mode) == 0 || errno == EPERM || errno == ENOTSUP) return absl::OkStatus();
    return Errno("set the mode of", to);
  }

  absl::StatusOr<uint64_t> FreeBytes(const std::string& directory) override {
    struct statvfs status{};
    if (statvfs(directory.c_str(), &status) != 0) return Errno("examine", directory);
    return status.f_bavail * status.f_frsize;
  }

  absl::Status Sync(const std::string& path) override {
    ASSIGN_OR_RETURN(const Descriptor fd, Open(path, O_RDONLY | O_NONBLOCK));
    return fsync(fd.get()) == 0 ? absl::OkStatus() : Errno("sync", path);
  }
};

}  // namespace

FileSystem& LocalFileSystem() {
  static PosixFileSystem files;
  return files;
}

bool IsInside(const std::string& path, const std::string& directory) {
  std::error_code error;
  const auto resolve = [&](const std::string& name) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name, error), error);
  };
  const std::filesystem::path resolved = resolve(path);
  // A link that is still there leads nowhere yet, and could lead anywhere.
  if (std::filesystem::is_symlink(resolved, error)) return false;
  const std::filesystem::path inner = resolved.lexically_relative(resolve(directory));
  return !inner.empty() && *inner.begin() != "..";
}

}  // namespace graphtap
