#pragma once

#include <string>

#include "dashboard/live_log.h"

namespace graphtap {
namespace proto {
class DaemonStatus;
}

// In Prometheus's text format. `daemon` is null outside one.
std::string FormatMetrics(LiveLog& log, const proto::DaemonStatus* daemon, size_t max_scalars);

}  // namespace graphtap
