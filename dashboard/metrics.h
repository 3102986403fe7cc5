#pragma once

#include <string>

#include "dashboard/live_log.h"
#include "graphtap/reader/drift.h"

namespace graphtap {
namespace proto {
class DaemonStatus;
}

inline constexpr absl::string_view kMetricsContentType = "text/plain; version=0.0.4; charset=utf-8";

// Where TensorFlow Serving has its metrics by default.
inline constexpr absl::string_view kServingMetricsPath = "/monitoring/prometheus/metrics";

// Returns the counts and times of a daemon's requests, under TensorFlow Serving's names.
std::string FormatServingMetrics(const proto::DaemonStatus& daemon);

// Returns the body of /metrics, in Prometheus's text format. `daemon` is null outside a daemon,
// and `drift` if the log has no profile.
std::string FormatMetrics(LiveLog& log, const proto::DaemonStatus* daemon, const DriftReport* drift,
                          size_t max_scalars);

}  // namespace graphtap
