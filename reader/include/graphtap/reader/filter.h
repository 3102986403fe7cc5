#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "graphtap/reader/value.h"

namespace graphtap {

// Which values to read. A value must pass every part, and match any one entry of a list that is
// not empty.
struct Filter {
  // Shell patterns, in which * also matches a slash.
  std::vector<std::string> runs;
  std::vector<std::string> tags;
  std::vector<std::string> nodes;

  std::vector<Kind> kinds;

  // Both ends count.
  int64_t min_step = std::numeric_limits<int64_t>::min();
  int64_t max_step = std::numeric_limits<int64_t>::max();
  double min_wall_time = -std::numeric_limits<double>::infinity();
  double max_wall_time = std::numeric_limits<double>::infinity();

  // An RE2 expression to find in the text or the tag.
  std::string grep;

  // Ids of served requests. What a batch printed belongs to each request in it.
  std::vector<std::string> requests;

  bool operator==(const Filter&) const = default;
};

// Returns a pattern for Filter that matches nothing but `name`.
std::string EscapePattern(absl::string_view name);

// These parse the two ends of a range of wall times, in the forms of --since and --until, and
// return seconds since 1970. A form that could mean two things is refused. A time of day means the
// last one before `now`, except that ParseUntil() takes the next one if that was before `since`.
// For ParseUntil(), a date means the end of that day.
absl::StatusOr<double> ParseSince(absl::string_view text, absl::Time now);
absl::StatusOr<double> ParseUntil(absl::string_view text, absl::Time now, double since);

}  // namespace graphtap
