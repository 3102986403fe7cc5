// What the daemon and its service manager tell each other. Without one, these do nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "base/descriptor.h"

namespace graphtap {

// Sends `state`, such as "READY=1", to the manager. `status` is the line that `systemctl status`
// shows; it may be empty.
void NotifySystemd(absl::string_view state, absl::string_view status = "");

// How long the manager waits for "WATCHDOG=1".
std::optional<absl::Duration> WatchdogTimeout();

// The listening TCP sockets that the manager has passed on.
absl::StatusOr<std::vector<Descriptor>> TakeActivatedSockets();

bool IsStderrTheJournal();

}  // namespace graphtap
