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
// and holds the lock beside it. It makes both again if they are deleted. Only a thread of its own
// waits for the disk.
class InFlightFile {
 public:
  // Takes the lock, and gives the copy that was there in `remains`. UNAVAILABLE if a daemon holds
  // the lock. What a full disk denies is tried again later.
  static absl::StatusOr<std::unique_ptr<InFlightFile>> Open(const std::string& path, size_t bytes,
                                                            std::string& remains);

  // Removes the file, unless Finish() was told to keep it.
  ~InFlightFile();

  // From now on, writes what `snapshot` returns whenever that has changed.
  absl::Status Start(std::function<std::string()> snapshot);

  // Stops that. With `keeps`, it writes a last snapshot, which stays.
  void Finish(bool keeps);

  // Safe in a signal handler. Returns whether it wrote all.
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
  std::atomic<int> descriptor_ = -1;  // That of `file_`, for a signal handler.
  bool is_kept_ = false;
  std::jthread thread_;
};

}  // namespace graphtap
