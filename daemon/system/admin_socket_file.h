#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <absl/status/statusor.h>

#include "base/descriptor.h"

namespace graphtap {

// The admin socket's entry in the file system. Its methods may wait for the disk. Not thread-safe.
class AdminSocketFile {
 public:
  explicit AdminSocketFile(std::string path) : path_(std::move(path)) {}

  // Removes the file, unless something else has taken its place.
  ~AdminSocketFile();

  // Returns whether the path still leads to the socket that Listen() last returned.
  bool IsInPlace() const;

  // Makes the socket and its directory, and replaces a socket that a dead daemon left. Only the
  // socket's owner and group may connect.
  absl::StatusOr<Descriptor> Listen();

 private:
  const std::string path_;
  std::optional<uint64_t> identity_;  // The FileInfo::identity of the socket that we made.
};

}  // namespace graphtap
