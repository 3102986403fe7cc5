#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>

namespace graphtap {

struct FileInfo {
  uint64_t size = 0;
  absl::Time modified;
  uint64_t identity = 0;  // Differs between two files that exist at once.
  bool is_directory = false;

  bool operator==(const FileInfo&) const = default;
};

struct DirectoryEntry {
  std::string name;
  bool is_directory = false;  // True for a link to one, too.
  bool is_link = false;
};

// Sees what is appended after it was opened, unless it is an object in a store. Not thread-safe.
class ReadableFile {
 public:
  virtual ~ReadableFile() = default;

  // Returns how many bytes were read: fewer than `into` holds only at the end of the file.
  virtual absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> into) = 0;

  virtual absl::StatusOr<FileInfo> Stat() = 0;
};

// Unbuffered: bytes that a call accepted survive the process. Not thread-safe.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  // Appends the start of `data`, at least one byte, and returns how much. A call that fails
  // appends nothing.
  virtual absl::StatusOr<size_t> AppendSome(absl::string_view data) = 0;

  // Makes what was appended survive power loss.
  virtual absl::Status Sync() = 0;

  // Appends all of `data`. On failure, part of it may be in the file.
  absl::Status Append(absl::string_view data);
};

// A file that its writer can also read back and shorten, whatever has become of its name.
class OwnedFile : public ReadableFile, public WritableFile {
 public:
  virtual absl::Status Truncate(uint64_t size) = 0;
};

enum class WriteMode {
  kCreate,     // ALREADY_EXISTS if there is such a file.
  kAppend,     // Creates the file if need be.
  kOverwrite,  // Empties the file first.
  kLock,       // kOverwrite under an exclusive lock, which lasts until the file is closed or the
               // process dies. UNAVAILABLE, with the file untouched, if the lock is held.
};

// All file I/O goes through here, so that tests can inject faults and other stores can stand in.
// Thread-safe, and it must outlive its files. Every error names its path: NOT_FOUND if that is
// missing, and RESOURCE_EXHAUSTED on a full disk. Links are followed.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // Returns INVALID_ARGUMENT for anything but a regular file, so it never waits on a pipe.
  virtual absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(const std::string& path) = 0;
  virtual absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(const std::string& path,
                                                                       WriteMode mode) = 0;

  // Creates a file as WriteMode::kCreate does. An object store returns UNIMPLEMENTED, because its
  // objects cannot change.
  virtual absl::StatusOr<std::unique_ptr<OwnedFile>> CreateOwned(const std::string& path);

  virtual absl::StatusOr<FileInfo> Stat(const std::string& path) = 0;

  // Lists a directory's entries, in no particular order.
  virtual absl::StatusOr<std::vector<DirectoryEntry>> List(const std::string& directory) = 0;

  // Whether someone holds `path` open with WriteMode::kLock. Changes nothing.
  virtual absl::StatusOr<bool> IsLocked(const std::string& path) = 0;

  // Creates a directory and its parents. Succeeds if the directory exists already.
  virtual absl::Status CreateDirectories(const std::string& path) = 0;

  // These two work on files, not directories. A rename replaces `to` in one step.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  virtual absl::Status Remove(const std::string& path) = 0;

  // Leaves `to` open to nobody who cannot read `from`. Does nothing where files have no owners.
  virtual absl::Status CopyPermissions(const std::string& from, const std::string& to);

  // Makes a file's bytes, or the names in a directory, survive power loss.
  virtual absl::Status Sync(const std::string& path) = 0;

  // How much more an ordinary user could write there.
  virtual absl::StatusOr<uint64_t> FreeBytes(const std::string& directory) = 0;
};

// The operating system's file system. It lasts as long as the process.
FileSystem& LocalFileSystem();

// Returns the whole file, or RESOURCE_EXHAUSTED if it is larger than `max_bytes`.
absl::StatusOr<std::string> ReadFile(FileSystem& files, const std::string& path,
                                     uint64_t max_bytes);

// Writes a whole file, without a sync. On failure, part of `contents` may be in the file.
absl::Status WriteFile(FileSystem& files, const std::string& path, absl::string_view contents,
                       WriteMode mode = WriteMode::kOverwrite);

// Like WriteFile, but a crash leaves either the old contents or the new. It uses PATH.tmp.
absl::Status ReplaceFile(FileSystem& files, const std::string& path, absl::string_view contents);

// "a" and "b" give "a/b". An empty part is left out.
std::string JoinPath(absl::string_view directory, absl::string_view name);

// Whether a local `path`, which need not exist, is `directory` or under it once links are followed.
bool IsInside(const std::string& path, const std::string& directory);

}  // namespace graphtap
