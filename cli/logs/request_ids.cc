#include "cli/logs/request_ids.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "program/streams.h"

namespace graphtap {
namespace {

void WarnOfPrefixes(const ResolvedIds& ids) {
  for (const std::string& prefix : ids.prefixes)
    Warn("no request in the range searched has the id '" + prefix +
         "', so it stands for the ids that start with it");
}

}  // namespace

absl::Status ResolveIdsAloud(std::span<const LogRun> runs, ReadOptions& options) {
  ASSIGN_OR_RETURN(const ResolvedIds ids, ResolveRequestIds(runs, options));
  WarnOfPrefixes(ids);
  return absl::OkStatus();
}

absl::Status ResolveIdsAloud(const std::string& path, ReadOptions& options) {
  if (options.filter.requests.empty()) return absl::OkStatus();
  // The caller reports a log that cannot be listed, and a follower waits for it.
  return ResolveIdsAloud(ListLog(path, options).value_or(LogListing()).runs, options);
}

absl::Status SelectRequestsAloud(const LogListing& listing, ReadOptions& options,
                                 Reporter& reporter) {
  if (!options.filter.NamesRequests()) return absl::OkStatus();
  reporter.Report(listing.notices);
  ASSIGN_OR_RETURN(const ResolvedIds ids,
                   FindRequests(listing.runs, IdMatch::kWholeOrPrefix, options,
                                [&](const Batch& batch) { reporter.Report(batch); }));
  reporter.StopWarning();
  WarnOfPrefixes(ids);
  if (!ids.missing.empty()) {
    Warn("found no record of request '" + absl::StrJoin(ids.missing, "' or '") + "'");
  } else if (options.filter.request_steps->empty()) {
    Warn("found no record of such a request");
  }
  return absl::OkStatus();
}

}  // namespace graphtap
