#include "cli/control/daemon_flags.h"

#include "base/status.h"
#include "program/admin_socket.h"
#include "program/locations.h"
#include "program/streams.h"

namespace graphtap {

proto::AdminRequest MakeRequest(proto::AdminRequest::Command command, const std::string& job) {
  proto::AdminRequest request;
  request.set_command(command);
  request.set_job(job);
  return request;
}

void DaemonFlags::Declare(Flags& flags) {
  flags.Option("--config", "FILE", config_,
               absl::StrCat("The daemon's config (", kInstalledConfig, ")"));
  flags.Option("--logdir", "DIR", logdir_, "Or the directory that it records in");
  flags.Option("--socket", "FILE", socket_, "Or its admin socket");
  for (const char* const name : {"--config", "--logdir", "--socket"}) flags.RefuseEmpty(name);
  flags.Exclude("--config", "--logdir");
  flags.Exclude("--config", "--socket");
  flags.Exclude("--logdir", "--socket");
}

absl::StatusOr<std::string> DaemonFlags::FindSocket() const {
  if (!socket_.empty()) return socket_;
  if (!logdir_.empty()) return FindAdminSocketUnder(logdir_);
  return FindAdminSocket(config_.empty() ? kInstalledConfig : config_);
}

absl::StatusOr<proto::AdminReply> DaemonFlags::Call(const proto::AdminRequest& request) const {
  using proto::AdminRequest;
  const bool is_quick = request.command() == AdminRequest::STATUS ||
                        request.command() == AdminRequest::PAUSE ||
                        request.command() == AdminRequest::RESUME;
  ASSIGN_OR_RETURN(const std::string socket, FindSocket());
  return CallDaemon(socket, request, is_quick ? absl::Seconds(10) : absl::Minutes(30));
}

absl::Status DaemonFlags::CallAndPrint(const proto::AdminRequest& request) const {
  ASSIGN_OR_RETURN(const proto::AdminReply reply, Call(request));
  return Say(reply.message());
}

}  // namespace graphtap
