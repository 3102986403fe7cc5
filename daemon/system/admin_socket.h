// The two ends of the Unix socket that controls a daemon. Its path may be of any length.
#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "base/descriptor.h"
#include "graphtap/proto/admin.pb.h"

namespace graphtap {

inline constexpr size_t kMaxAdminRequestBytes = 4096;

// Replaces a socket that a dead daemon left. Only its owner and group may connect.
absl::StatusOr<Descriptor> ListenOnAdminSocket(const std::string& path);

// An error in the reply is returned as one.
absl::StatusOr<proto::AdminReply> CallDaemon(const std::string& path,
                                             const proto::AdminRequest& request,
                                             absl::Duration timeout);

}  // namespace graphtap
