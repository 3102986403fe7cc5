// The ends of a range of wall times, as people and programs write them: see docs/commands.md.
// A form that could mean two things is refused.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <absl/time/time.h>

namespace graphtap {

// Both give seconds since 1970, and both ends count. A time of day is the last one before `now`,
// but for `until` the next one if that was before `since`. A date as `until` is that day's end.
absl::StatusOr<double> ParseSince(absl::string_view text, absl::Time now);
absl::StatusOr<double> ParseUntil(absl::string_view text, absl::Time now, double since);

}  // namespace graphtap
