// The two ends of the Unix socket that controls a daemon. Its path may be of any length.
#pragma once

#include <optional>
#include <string>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "base/descriptor.h"
#include "graphtap/proto/admin.pb.h"

namespace graphtap {

inline constexpr size_t kMaxAdminRequestBytes = 4096;

// The name of a daemon's socket. Its calls wait for the disk. Not thread-safe.
class AdminSocketFile {
 public:
  explicit AdminSocketFile(std::string path) : path_(std::move(path)) {}

  // Removes the name, if it is still that of the socket.
  ~AdminSocketFile();

  // Whether the name still leads to the socket that Listen() last gave.
  bool IsInPlace() const;

  // Makes its directory, and replaces a socket that a dead daemon left. Only its owner and group
  // may connect.
  absl::StatusOr<Descriptor> Listen();

 private:
  const std::string path_;
  std::optional<uint64_t> identity_;
};

// An error in the reply is returned as one.
absl::StatusOr<proto::AdminReply> CallDaemon(const std::string& path,
                                             const proto::AdminRequest& request,
                                             absl::Duration timeout);

}  // namespace graphtap
