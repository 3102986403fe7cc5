#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "base/descriptor.h"

namespace graphtap {

// A Unix socket's entry in the file system. Its methods may wait for the disk. Not thread-safe.
class SocketFile {
 public:
  // `purpose` is for errors, such as "the admin socket".
  SocketFile(std::string path, const char* purpose) : path_(std::move(path)), purpose_(purpose) {}

  // Removes the file, unless something else has taken its place.
  ~SocketFile();

  // Returns whether the path still leads to the socket that Listen() last returned.
  bool IsInPlace() const;

  // Makes the socket and its directory, and replaces a socket that a dead daemon left. Only the
  // socket's owner and group may connect.
  absl::StatusOr<Descriptor> Listen();

 private:
  const std::string path_;
  const char* const purpose_;
  std::optional<uint64_t> identity_;  // The FileInfo::identity of the socket that we made.
};

}  // namespace graphtap
