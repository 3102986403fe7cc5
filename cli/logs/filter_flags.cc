#include "cli/logs/filter_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "graphtap/base/clock.h"
#include "graphtap/reader/matcher.h"
#include "present/describe.h"
#include "program/streams.h"

namespace graphtap {
namespace {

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

absl::StatusOr<double> ReadSince(const std::string& text) {
  return ParseSince(text, SystemClock().Now());
}

// --until depends on --since, which is declared, and so parsed, before it.
absl::StatusOr<double> ReadUntil(const std::string& text, const Filter& filter) {
  ASSIGN_OR_RETURN(const double until, ParseUntil(text, SystemClock().Now(), filter.min_wall_time));
  if (until < filter.min_wall_time) Warn("--until is before --since, so nothing passes");
  return until;
}

}  // namespace

void DeclareFilterFlags(Flags& flags, Filter& filter) {
  const auto set_grep = [&filter](const std::string& text) {
    filter.grep = filter.grep.empty() ? text : absl::StrCat("(?:", filter.grep, ")|(?:", text, ")");
    filter.describe = DescribeWithOrigin;
    return Matcher::Create(filter).status();
  };
  flags.Option("--run", "GLOB", filter.runs, "Only these runs");
  flags.Option("--tag", "GLOB", filter.tags, "Only these tags");
  flags.Parsed(
      "--kind", "KIND,...", [&filter](const std::string& text) { return AddKinds(text, filter); },
      "Only print, assert, numerics, request, scalar, histogram, text, image, audio, tensor, "
      "graph, "
      "change or other");
  flags.Switch("--failures", filter.only_failures,
               "Only asserts, NaNs, errors, losses and requests that failed");
  for (const FilterKey& key : RequestFilterKeys()) {
    flags.Parsed(
        absl::StrCat("--", key.name), key.hint,
        [&filter, add = key.add](const std::string& text) { return add(text, filter); }, key.help);
  }
  flags.Option("--node", "GLOB", filter.nodes, "Only what these nodes said");
  flags.Parsed(
      "--step", "FROM:TO", [&filter](const std::string& text) { return SetSteps(text, filter); },
      "Only this step or range; both ends count, and either may be left out");
  flags.Parsed("--since", "TIME", filter.min_wall_time, ReadSince,
               "Only from then: 10m, 03:00 or \"2026-12-24 03:00\"");
  flags.Parsed(
      "--until", "TIME", filter.max_wall_time,
      [&filter](const std::string& text) { return ReadUntil(text, filter); },
      "Only up to then; a date includes that day");
  flags.Parsed("--grep", "REGEX", set_grep, "Only where the tag, or what the line shows, matches");
}

}  // namespace graphtap
