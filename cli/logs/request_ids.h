// The reader's searches for requests, with what they find reported to the user.
#pragma once

#include <span>
#include <string>

#include "cli/logs/reporter.h"
#include "graphtap/reader/requests.h"

namespace graphtap {

// Takes each id of the filter that is not a whole id in the runs, or in the log at `path`, for a
// prefix.
absl::Status ResolveIdsAloud(std::span<const LogRun> runs, ReadOptions& options);
absl::Status ResolveIdsAloud(const std::string& path, ReadOptions& options);

// Does the same, and also makes the filter select the taps and fetches of the requests' steps. That
// takes a pass over the log, which reports all the damage that later passes could meet.
absl::Status SelectRequestsAloud(const LogListing& listing, ReadOptions& options,
                                 Reporter& reporter);

}  // namespace graphtap
