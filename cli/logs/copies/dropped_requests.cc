#include "cli/logs/copies/dropped_requests.h"

#include <absl/strings/str_join.h>

#include "base/status.h"
#include "graphtap/proto/event.pb.h"
#include "graphtap/reader/requests.h"
#include "proto/wire.h"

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
    dropped.steps_.push_back(options.filter.request_steps);
  }
  return dropped;
}

bool DroppedRequests::Contains(const Batch& batch, const Value& value) {
  return std::ranges::any_of(matchers_,
                             [&](Matcher& matcher) { return matcher.Wants(value, batch.run); });
}

std::optional<std::string> DroppedRequests::WithoutTheirTaps(const Batch& batch,
                                                             const Value& value) const {
  proto::Event event;
  if (steps_.empty() || value.encoding != Value::Encoding::kTypedRecord ||
      !ParseMessage(value.record, event))
    return std::nullopt;
  proto::TypedRecord& record = *event.mutable_typed_record();
  if (!record.has_black_box() && !record.request().has_black_box()) return std::nullopt;
  auto& taps = *(record.has_black_box() ? record.mutable_black_box()
                                        : record.mutable_request()->mutable_black_box())
                    ->mutable_taps();
  const auto is_dropped = [&](const proto::BlackBox::TapValue& tap) {
    return std::ranges::any_of(steps_, [&](const auto& by_run) {
      const auto steps = by_run->find(batch.run);
      return steps != by_run->end() && std::ranges::binary_search(steps->second, tap.step());
    });
  };
  const auto end = std::remove_if(taps.begin(), taps.end(), is_dropped);
  if (end == taps.end()) return std::nullopt;
  taps.erase(end, taps.end());
  return event.SerializeAsString();
}

}  // namespace graphtap
