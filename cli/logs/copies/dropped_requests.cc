#include "cli/logs/copies/dropped_requests.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "graphtap/reader/requests.h"

namespace graphtap {

absl::StatusOr<DroppedRequests> DroppedRequests::Find(const Filter& wanted,
                                                      std::span<const LogRun> runs,
                                                      ReadOptions options) {
  // A request must pass every part of one filter, and is dropped if any part matches.
  std::vector<Filter> filters = {{.requests = wanted.requests}, {.trace_ids = wanted.trace_ids}};
  for (const auto& header : wanted.headers) filters.emplace_back().headers.insert(header);

  DroppedRequests dropped;
  for (const Filter& filter : filters) {
    if (!filter.NamesRequests()) continue;
    options.filter = filter;
    ASSIGN_OR_RETURN(const ResolvedIds ids,
                     FindRequests(runs, IdMatch::kWhole, options, [](const Batch&) {}));
    if (!ids.missing.empty())
      return absl::NotFoundError("there is no request '" + absl::StrJoin(ids.missing, "' or '") +
                                 "' to drop");
    ASSIGN_OR_RETURN(Matcher matcher, Matcher::Create(options.filter));
    dropped.matchers_.push_back(std::move(matcher));
  }
  return dropped;
}

bool DroppedRequests::Contains(const Batch& batch, const Value& value) {
  return std::ranges::any_of(matchers_,
                             [&](Matcher& matcher) { return matcher.Wants(value, batch.run); });
}

}  // namespace graphtap
