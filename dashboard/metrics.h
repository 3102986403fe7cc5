#pragma once

#include <string>

#include "dashboard/live_log.h"

namespace graphtap {
namespace proto {
class DaemonStatus;
}

// Returns the body of /metrics, in Prometheus's text format. `daemon` is null outside a daemon.
std::string FormatMetrics(LiveLog& log, const proto::DaemonStatus* daemon, size_t max_scalars);

}  // namespace graphtap
