#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "base/descriptor.h"
#include "graphtap/base/file_system.h"

namespace graphtap {

// Keeps a copy of the in-flight table on the disk, for when its memory does not outlive the daemon,
// and holds the lock beside it. It creates both files again if they are deleted. Only a thread of
// its own waits for the disk.
class InFlightFile {
 public:
  // Takes the lock, and puts the copy that was there in `previous`. Returns UNAVAILABLE if a daemon
  // holds the lock. On a full disk this succeeds, and the files are created later.
  static absl::StatusOr<std::unique_ptr<InFlightFile>> Open(const std::string& path, size_t bytes,
                                                            std::string& previous);

  // Removes the file, unless Finish() was told to keep it.
  ~InFlightFile();

  // From now on, writes what `snapshot` returns whenever that has changed.
  absl::Status Start(std::function<std::string()> snapshot);

  // Stops writing snapshots. With `keeps_file`, it first writes a last one, which stays on the
  // disk.
  void Finish(bool keeps_file);

  // Writes the table, and returns whether all of it was written. A signal handler may call this.
  bool Write(absl::string_view bytes) const;

  bool exists() const { return descriptor_ >= 0; }

 private:
  InFlightFile(std::string path, size_t bytes) : path_(std::move(path)), bytes_(bytes) {}

  absl::Status Lock();
  bool RemakeIfLost();
  void Work(const std::stop_token& stop);

  const std::string path_;
  const size_t bytes_;
  std::function<std::string()> snapshot_;
  std::unique_ptr<WritableFile> lock_;
  uint64_t lock_identity_ = 0;
  Descriptor file_;
  std::atomic<int> descriptor_ = -1;  // A copy of `file_` that a signal handler can read.
  bool is_kept_ = false;
  std::jthread thread_;
};

}  // namespace graphtap
