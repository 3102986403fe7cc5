#pragma once

#include <string>

#include <absl/status/statusor.h>

#include "graphtap/proto/admin.pb.h"
#include "program/command.h"

namespace graphtap {

proto::AdminRequest MakeRequest(proto::AdminRequest::Command command, const std::string& job = "");

// The flags that say which daemon a command is for.
class DaemonFlags {
 public:
  void Declare(Flags& flags);

  // Sends the request, and returns the daemon's reply.
  absl::StatusOr<proto::AdminReply> Call(const proto::AdminRequest& request) const;

  // Sends the request, and prints what the daemon says that it did.
  absl::Status CallAndPrint(const proto::AdminRequest& request) const;

 private:
  absl::StatusOr<std::string> FindSocket() const;

  std::string config_;
  std::string logdir_;
  std::string socket_;
};

}  // namespace graphtap
