#pragma once

#include <functional>

#include "daemon/jobs/supervisor.h"
#include "daemon/system/admin_server.h"
#include "daemon/system/control_thread.h"

namespace graphtap {

// Carries out the requests that come over the admin socket. Only the event loop's thread may call
// it.
class AdminCommands {
 public:
  // The two commands that concern the whole daemon, and not one job.
  struct Hooks {
    std::function<proto::DaemonStatus()> describe;
    std::function<void(const AdminServer::Respond&)> reload;
  };

  // Both pointers must outlive this.
  AdminCommands(Supervisor* supervisor, ControlThread* control, Hooks hooks)
      : supervisor_(*supervisor), control_(*control), hooks_(std::move(hooks)) {}

  void Handle(const proto::AdminRequest& request, const AdminServer::Respond& respond);

 private:
  absl::StatusOr<std::string> ChangeJob(const proto::AdminRequest& request);

  Supervisor& supervisor_;
  ControlThread& control_;
  const Hooks hooks_;
};

}  // namespace graphtap
