#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "graphtap/reader/request_counts.h"
#include "graphtap/reader/value.h"

namespace graphtap {

// One way for a request to end, such as 503, 5xx, INVALID_ARGUMENT or model_error.
struct StatusPattern {
  bool Matches(const ReplyClass& reply) const {
    return reply.http_status >= min_http_status && reply.http_status <= max_http_status &&
           reply.code == code.value_or(reply.code) &&
           reply.outcome == outcome.value_or(reply.outcome);
  }
  bool operator==(const StatusPattern&) const = default;

  int min_http_status = 0;
  int max_http_status = std::numeric_limits<int>::max();
  std::optional<absl::StatusCode> code;
  std::optional<Outcome> outcome;
};

// For each run, some of its steps, in order.
using StepsByRun = std::map<std::string, std::vector<int64_t>, std::less<>>;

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

  // These four select all the records of some served requests. What a batch printed belongs to
  // each request in it. A request need only match one of the ids or one of the prefixes, and for
  // each header's name, one of its values. requests.h applies the rule by which a user's id may be
  // a prefix.
  std::vector<std::string> requests;
  std::vector<std::string> request_prefixes;
  std::vector<std::string> trace_ids;                       // In lower case.
  std::map<std::string, std::vector<std::string>> headers;  // The names are in lower case.

  // Taps and fetches do not name their requests. If this is set, those of these steps pass for
  // theirs. FindRequests() sets it.
  std::shared_ptr<const StepsByRun> request_steps;

  // These three select only `request` records.
  std::vector<StatusPattern> statuses;
  std::vector<int64_t> versions;
  std::optional<double> slower_than_seconds;  // In the queue and running, together.

  bool only_failures = false;  // See IsFailure().

  // If this is set, `grep` also searches the text that it returns for a value.
  std::string (*describe)(const Value&) = nullptr;

  bool NamesRequests() const {
    return !requests.empty() || !request_prefixes.empty() || !trace_ids.empty() || !headers.empty();
  }
  bool AsksAboutReplies() const {
    return !statuses.empty() || !versions.empty() || slower_than_seconds.has_value();
  }
  // Whether such a reply passes `statuses` and `versions`.
  bool Admits(const ReplyClass& reply) const;

  bool operator==(const Filter&) const = default;
};

// A part of a Filter that is set from text, by a command's flag and by the API's parameter alike.
struct FilterKey {
  const char* name;  // As a flag, without its dashes. A parameter has "_" for "-".
  const char* hint;  // Stands for the value in the help.
  const char* help;
  absl::Status (*add)(const std::string& text, Filter& filter);
  bool names_requests = false;  // See Filter::NamesRequests().
};

// Returns the keys that any value has. Apply them in this order, as "until" depends on "since".
std::span<const FilterKey> ValueFilterKeys();

// Returns the keys that are about served requests.
std::span<const FilterKey> RequestFilterKeys();

// Returns a pattern for Filter that matches nothing but `name`.
std::string EscapePattern(absl::string_view name);

// These parse the two ends of a range of wall times, in the forms of --since and --until, and
// return seconds since 1970. A form that could mean two things is refused. A time of day means the
// last one before `now`, except that ParseUntil() takes the next one if that was before `since`.
// For ParseUntil(), a date means the end of that day.
absl::StatusOr<double> ParseSince(absl::string_view text, absl::Time now);
absl::StatusOr<double> ParseUntil(absl::string_view text, absl::Time now, double since);

}  // namespace graphtap
