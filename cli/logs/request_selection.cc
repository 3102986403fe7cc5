#include "cli/logs/request_selection.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "graphtap/reader/contents.h"
#include "program/streams.h"

namespace graphtap {

absl::Status RequestSelection::Find(const LogListing& listing, ReadOptions& options,
                                    Reporter& reporter) {
  Filter& filter = options.filter;
  if (filter.requests.empty()) return absl::OkStatus();
  // The records with the ids may be of a kind, or have a tag, that is not to be shown.
  ReadOptions search = options;
  search.filter.tags = {};
  search.filter.nodes = {};
  search.filter.kinds.clear();
  search.filter.grep.clear();

  reporter.Report(listing.notices);
  int64_t first = std::numeric_limits<int64_t>::max();
  int64_t last = std::numeric_limits<int64_t>::min();
  for (const LogRun& run : listing.runs) {
    RETURN_IF_ERROR(ReadRun(run, search, [&](const Batch& batch) {
      reporter.Report(batch);
      for (const Value& value : batch.values) {
        if (!value.has_graph_step) steps_[batch.run].insert(value.step);
        first = std::min(first, value.step);
        last = std::max(last, value.step);
      }
      return absl::OkStatus();
    }));
  }
  reporter.StopWarning();
  if (first > last)
    Warn("found no record of request '" + absl::StrJoin(filter.requests, "' or '") + "'");

  ids_.insert(filter.requests.begin(), filter.requests.end());
  filter.requests.clear();
  filter.min_step = first;
  filter.max_step = last;
  return absl::OkStatus();
}

bool RequestSelection::Contains(const Batch& batch, const Value& value) const {
  if (ids_.empty()) return true;
  if (value.encoding == Value::Encoding::kSummaryValue && !value.has_graph_step) {
    const auto steps = steps_.find(batch.run);
    return steps != steps_.end() && steps->second.contains(value.step);
  }
  const auto is_wanted = [&](absl::string_view id) { return ids_.contains(id); };
  return !value.request_id.empty() &&
         (is_wanted(value.request_id) || std::ranges::any_of(DecodeBatch(value), is_wanted));
}

}  // namespace graphtap
