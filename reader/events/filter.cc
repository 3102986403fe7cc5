#include "graphtap/reader/filter.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "base/text.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
#include "graphtap/reader/matcher.h"
#include "proto/request_context.h"

namespace graphtap {
namespace {

template <std::vector<std::string> Filter::* kList>
absl::Status AddToList(const std::string& text, Filter& filter) {
  (filter.*kList).push_back(text);
  return absl::OkStatus();
}

absl::Status AddKinds(const std::string& text, Filter& filter) {
  for (const absl::string_view name : absl::StrSplit(text, ',')) {
    ASSIGN_OR_RETURN(const size_t kind, ParseChoice(absl::StripAsciiWhitespace(name), KindNames()));
    filter.kinds.push_back(static_cast<Kind>(kind));
  }
  return absl::OkStatus();
}

absl::Status SetSteps(const std::string& text, Filter& filter) {
  const std::vector<std::string> ends =
      absl::StrSplit(absl::StrReplaceAll(text, {{"..", ":"}}), ':');
  const auto parse = [](const std::string& end, int64_t& step) {
    return end.empty() || absl::SimpleAtoi(end, &step);
  };
  if (text.empty() || ends.size() > 2 || !parse(ends.front(), filter.min_step) ||
      !parse(ends.back(), filter.max_step) || filter.min_step > filter.max_step) {
    return InvalidArgument("'", text,
                           "' is not a step or a rising range, such as 100, 100:200, 100: or :200");
  }
  return absl::OkStatus();
}

absl::Status SetSince(const std::string& text, Filter& filter) {
  ASSIGN_OR_RETURN(filter.min_wall_time, ParseSince(text, SystemClock().Now()));
  return absl::OkStatus();
}

absl::Status SetUntil(const std::string& text, Filter& filter) {
  ASSIGN_OR_RETURN(filter.max_wall_time,
                   ParseUntil(text, SystemClock().Now(), filter.min_wall_time));
  return absl::OkStatus();
}

absl::Status AddGrep(const std::string& text, Filter& filter) {
  filter.grep = filter.grep.empty() ? text : absl::StrCat("(?:", filter.grep, ")|(?:", text, ")");
  return Matcher::Create(filter).status();
}

absl::Status AddTraceId(const std::string& text, Filter& filter) {
  const bool is_id = text.size() == 32 && std::ranges::all_of(text, absl::ascii_isxdigit);
  const absl::string_view id = is_id ? absl::string_view(text) : TraceIdOf(text);
  if (id.empty()) return InvalidArgument("'", text, "' is not 32 hex digits, or a traceparent");
  filter.trace_ids.push_back(absl::AsciiStrToLower(id));
  return absl::OkStatus();
}

absl::Status AddHeader(const std::string& text, Filter& filter) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos)
    return InvalidArgument("'", text, "' is not NAME=VALUE");
  filter.headers[absl::AsciiStrToLower(text.substr(0, equals))].push_back(
      text.substr(equals + 1, kMaxRecordedHeaderBytes));
  return absl::OkStatus();
}

absl::StatusOr<StatusPattern> ParseStatusPattern(absl::string_view text) {
  if (text.size() == 3 && text[0] >= '1' && text[0] <= '5') {
    const int hundreds = (text[0] - '0') * 100;
    if (absl::EndsWithIgnoreCase(text, "xx")) return StatusPattern{hundreds, hundreds + 99};
    if (int number = 0; absl::SimpleAtoi(text, &number)) return StatusPattern{number, number};
  }
  // "ok" is both an outcome and a code. As an outcome, it leaves out the replies with a NaN.
  for (size_t i = 0; i < OutcomeNames().size(); ++i) {
    if (absl::EqualsIgnoreCase(text, OutcomeNames()[i]))
      return StatusPattern{.outcome = static_cast<Outcome>(i)};
  }
  for (int i = 0; i <= static_cast<int>(absl::StatusCode::kUnauthenticated); ++i) {
    const auto code = static_cast<absl::StatusCode>(i);
    if (absl::EqualsIgnoreCase(text, absl::StatusCodeToString(code)))
      return StatusPattern{.code = code};
  }
  return InvalidArgument("'", text,
                         "' is not a status such as 503, 5xx or INVALID_ARGUMENT, nor one of ",
                         absl::StrJoin(OutcomeNames(), ", "));
}

absl::Status AddStatuses(const std::string& text, Filter& filter) {
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    ASSIGN_OR_RETURN(filter.statuses.emplace_back(),
                     ParseStatusPattern(absl::StripAsciiWhitespace(part)));
  }
  return absl::OkStatus();
}

absl::Status AddVersions(const std::string& text, Filter& filter) {
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(part, &filter.versions.emplace_back()))
      return InvalidArgument("'", part, "' is not the number of a model's version");
  }
  return absl::OkStatus();
}

absl::Status SetSlowerThan(const std::string& text, Filter& filter) {
  ASSIGN_OR_RETURN(const absl::Duration time, ParseDuration(text));
  filter.slower_than_seconds = absl::ToDoubleSeconds(time);
  return absl::OkStatus();
}

}  // namespace

bool Filter::Admits(const ReplyClass& reply) const {
  const auto matches = [&](const StatusPattern& status) { return status.Matches(reply); };
  return (statuses.empty() || std::ranges::any_of(statuses, matches)) &&
         (versions.empty() || (reply.version && std::ranges::count(versions, *reply.version) > 0));
}

std::span<const FilterKey> ValueFilterKeys() {
  static constexpr auto kKeys = std::to_array<FilterKey>(
      {{"run", "GLOB", "Only these runs; repeatable", AddToList<&Filter::runs>},
       {"tag", "GLOB", "Only these tags; repeatable", AddToList<&Filter::tags>},
       {"kind", "KIND,...",
        "Only print, assert, numerics, request, scalar, histogram, text, image, audio, tensor, "
        "graph, change, profile, comparison or other",
        AddKinds},
       {"node", "GLOB", "Only what these nodes said; repeatable", AddToList<&Filter::nodes>},
       {"step", "FROM:TO", "Only this step or range; both ends count, and either may be left out",
        SetSteps},
       {"since", "TIME", "Only from then: 10m, 03:00 or \"2026-12-24 03:00\"", SetSince},
       {"until", "TIME", "Only up to then; a date includes that day", SetUntil},
       {"grep", "REGEX", "Only where the tag, or what the line shows, matches", AddGrep}});
  return kKeys;
}

std::span<const FilterKey> RequestFilterKeys() {
  static constexpr auto kKeys = std::to_array<FilterKey>(
      {{"request", "ID",
        "Only the records of this request, or of those whose ids start so; repeatable",
        AddToList<&Filter::requests>, true},
       {"trace-id", "ID", "Only the records of the requests in this W3C trace; repeatable",
        AddTraceId, true},
       {"header", "NAME=VALUE",
        "Only the records of requests with this header, if the job records it; repeatable",
        AddHeader, true},
       {"status", "STATUS,...",
        "Only requests that ended so: 503, 5xx, INVALID_ARGUMENT, ok, nonfinite, malformed, "
        "model_error, refused or abandoned",
        AddStatuses},
       {"version", "N,...", "Only requests to this version of the model", AddVersions},
       {"slower-than", "DURATION", "Only requests that waited and ran for longer than this",
        SetSlowerThan}});
  return kKeys;
}

}  // namespace graphtap
