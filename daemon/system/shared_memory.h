#pragma once

#include <memory>
#include <span>
#include <string>

#include <absl/status/statusor.h>

namespace graphtap {

// Memory that outlives its process, though not a reboot or its container. It is System V shared
// memory and not a mapped file, since a store into a file waits while its file system is frozen,
// and is fatal once the file has been cut short.
class SharedMemory {
 public:
  // Returns zeroed memory, and puts in `previous` what an earlier process of this user left for
  // `owner`, which is the path of a file. If `owner` is empty, or the system has no shared memory
  // for us, the result is ordinary memory.
  static absl::StatusOr<std::unique_ptr<SharedMemory>> Open(const std::string& owner, size_t bytes,
                                                            std::string& previous);

  // Frees the memory that dead processes left for owners whose directories are gone, since no
  // daemon will ever ask for it.
  static void FreeOrphans();

  // Frees the memory, unless Keep() was called.
  ~SharedMemory();

  void Keep() { is_kept_ = true; }
  std::span<char> bytes() const { return bytes_; }
  bool outlives_process() const { return id_ >= 0; }

 private:
  SharedMemory(int id, std::span<char> bytes) : id_(id), bytes_(bytes) {}

  const int id_;
  const std::span<char> bytes_;
  bool is_kept_ = false;
};

}  // namespace graphtap
