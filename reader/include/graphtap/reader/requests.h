// Finding served requests by what a user knows of them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "graphtap/reader/queries.h"

namespace graphtap {

// The ids that were not whole ids of the log.
struct ResolvedIds {
  std::vector<std::string> prefixes;  // These were taken for prefixes.
  std::vector<std::string> missing;   // No id even starts with these.
};

// Shows the values that pass a filter to a visitor, and may stop once that returns false.
using RequestSearch =
    absl::FunctionRef<absl::Status(const Filter&, absl::FunctionRef<bool(const Value&)>)>;

// Applies the rule for the ids that users give. An id means the request that has it. If there is
// none, it means those whose ids start with it, and is moved to the filter's `request_prefixes`.
// With a "*" at its end it is moved even if there are none yet, which matters to a follower.
absl::StatusOr<ResolvedIds> ResolveRequestIds(Filter& filter, RequestSearch search);

// Applies that rule to the filter in `options`, by a search of `runs`.
absl::StatusOr<ResolvedIds> ResolveRequestIds(std::span<const LogRun> runs, ReadOptions& options);

inline constexpr size_t kMaxRequestSteps = size_t{1} << 24;

enum class IdMatch : uint8_t { kWholeOrPrefix, kWhole };

// If the filter in `options` names requests, this finds their steps. It then makes the filter also
// select the taps and fetches of those steps, and skip all other steps. `on_batch` sees each batch
// of the search, for its notices. Fails if there are over kMaxRequestSteps.
absl::StatusOr<ResolvedIds> FindRequests(std::span<const LogRun> runs, IdMatch match,
                                         ReadOptions& options,
                                         absl::FunctionRef<void(const Batch&)> on_batch);

}  // namespace graphtap
