// The client's end of the Unix socket that controls a daemon.
#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "graphtap/proto/admin.pb.h"

namespace graphtap {

inline constexpr size_t kMaxAdminRequestBytes = 4096;

// Sends one request to the daemon whose socket is at `path`, and waits for the reply. If the reply
// holds an error, returns that error.
absl::StatusOr<proto::AdminReply> CallDaemon(const std::string& path,
                                             const proto::AdminRequest& request,
                                             absl::Duration timeout);

}  // namespace graphtap
