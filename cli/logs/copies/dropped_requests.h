#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graphtap/reader/matcher.h"
#include "graphtap/reader/queries.h"

namespace graphtap {

// The values that `rewrite` leaves out because they are of given requests: the records that name
// the requests, even those that a batch shares, and the taps and fetches of their steps.
class DroppedRequests {
 public:
  // Searches the runs for each of the ids, trace ids and headers in `wanted`. An id is never taken
  // for a prefix. Fails if an id is not there, since a typing error would keep what must go.
  static absl::StatusOr<DroppedRequests> Find(const Filter& wanted, std::span<const LogRun> runs,
                                              ReadOptions options);

  bool Contains(const Batch& batch, const Value& value);

  // A black box also holds the taps of the steps before its own. Returns the value's record without
  // those of dropped requests, or nothing if it has none.
  std::optional<std::string> WithoutTheirTaps(const Batch& batch, const Value& value) const;

 private:
  std::vector<Matcher> matchers_;
  std::vector<std::shared_ptr<const StepsByRun>> steps_;
};

}  // namespace graphtap
