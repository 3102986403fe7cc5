#pragma once

#include <optional>
#include <string>

#include <absl/time/time.h>

#include "daemon/system/systemd.h"
#include "graphtap/proto/admin.pb.h"

namespace graphtap {

// Tells systemd and the log how the daemon is doing. Not thread-safe.
class ServiceReporter {
 public:
  // The longest time that may pass between two calls of ReportHealth().
  absl::Duration max_period() const { return watchdog_.value_or(absl::InfiniteDuration()) / 4; }

  // `stuck_work` names work that has taken too long, or is empty. While there is such work, the
  // watchdog gets no ping, so that systemd restarts the daemon.
  void ReportHealth(const std::string& stuck_work);

  // These two also set the line that `systemctl status` shows. The second sends it only if it has
  // changed.
  void ReportReady(const proto::DaemonStatus& status);
  void ReportStatus(const proto::DaemonStatus& status);

 private:
  const std::optional<absl::Duration> watchdog_ = WatchdogTimeout();
  std::string status_line_;
  bool was_stuck_ = false;
};

}  // namespace graphtap
