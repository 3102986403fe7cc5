#pragma once

#include <memory>
#include <span>
#include <string>

#include <absl/status/statusor.h>

namespace graphtap {

// Memory that outlives its process, though not a reboot or its container. It is System V shared
// memory and not a mapped file, since a store into a file waits while its file system is frozen,
// and is fatal once the file has been cut short.
class LastingMemory {
 public:
  // Gives zeros, and puts in `remains` what an earlier process of this user left for `owner`, which
  // is the path of a file. If that is empty, or the system has no such memory for us, this is
  // ordinary memory.
  static absl::StatusOr<std::unique_ptr<LastingMemory>> Open(const std::string& owner, size_t bytes,
                                                             std::string& remains);

  // Frees what dead processes left for owners whose directories are gone, as no start will ask for
  // that.
  static void FreeOrphans();

  // Frees the memory, unless Keep() was called.
  ~LastingMemory();

  void Keep() { is_kept_ = true; }
  std::span<char> bytes() const { return bytes_; }
  bool lasts() const { return id_ >= 0; }

 private:
  LastingMemory(int id, std::span<char> bytes) : id_(id), bytes_(bytes) {}

  const int id_;
  const std::span<char> bytes_;
  bool is_kept_ = false;
};

}  // namespace graphtap
