// ParseSince() and ParseUntil() of filter.h.

#include <cmath>
#include <cstdlib>
#include <optional>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <re2/re2.h>

#include "base/local_time.h"
#include "base/status.h"
#include "base/units.h"
#include "graphtap/base/clock.h"
#include "graphtap/reader/filter.h"

namespace graphtap {
namespace {

// The end of the range that is being parsed. An ambiguous time is resolved so as to widen the
// range.
enum class End : uint8_t { kSince, kUntil };

absl::Status NotATime(absl::string_view text) {
  return InvalidArgument("'", text,
                         "' is not a time such as 10m, 03:00, 2026-12-24, \"2026-12-24 03:00\", "
                         "2026-12-24T03:00:00Z or 1798081200");
}

// The unit follows from the number of digits, since no log is from 1970 or from 2300.
absl::StatusOr<double> ParseUnixTime(const std::string& text, absl::Time now) {
  // A double would round a count of nanoseconds.
  const long double count = std::strtold(text.c_str(), nullptr);
  absl::Time hour;
  const bool may_be_a_date = text.size() == 10 && count > ToWallTime(now) &&
                             absl::ParseTime("%E4Y%m%d%H", text, &hour, nullptr);
  if (!may_be_a_date && (count == 0 || (count >= 1e8L && count < 1e10L)))
    return static_cast<double>(count);
  for (const long double per_second : {1e3L, 1e6L, 1e9L}) {
    const auto seconds = static_cast<double>(count / per_second);
    if (seconds >= 1e9 && seconds < 1e10) return seconds;
  }
  return InvalidArgument("'", text,
                         "' is not clearly a time since 1970; give an age its unit, as in 10m, a "
                         "date its hyphens, as in 2026-12-24, or seconds an @, as in @10");
}

absl::StatusOr<double> ParseAge(const std::string& text, absl::Time now) {
  static const RE2 kMonths(R"(M([^sS]|$))");
  static const RE2 kUnixTimeWithUnit(R"(\d{10})");
  const absl::StatusOr<absl::Duration> age = ParseDuration(text);
  if (!age.ok() || text[0] == '+') return NotATime(text);
  if (RE2::PartialMatch(text, kMonths))
    return InvalidArgument("'", text, "' could be minutes or months; write an age as 10m or 30d");
  if (RE2::PartialMatch(text, kUnixTimeWithUnit))
    return InvalidArgument("'", text, "' could be an age or a time since 1970, which has no unit");
  return ToWallTime(now - *age);
}

struct TimeOfDay {
  static std::optional<TimeOfDay> Parse(const std::string& text) {
    static const RE2 kPattern(
        R"((?i)(\d\d?:\d\d)(?:(:\d\d)(?:[.,](\d+))?)? *(z|utc|[+-]\d\d(?::?\d\d)?)?)");
    std::string minute;
    std::string second;
    std::string fraction;
    std::string zone;
    if (!RE2::FullMatch(text, kPattern, &minute, &second, &fraction, &zone)) return std::nullopt;
    const std::string clock =
        absl::StrCat(minute, second.empty() ? ":00" : second, ".", fraction, "0");
    absl::Time time;
    absl::Time in_zone;
    if (!absl::ParseTime("%H:%M:%E*S", clock, &time, nullptr)) return std::nullopt;
    TimeOfDay parsed{time - absl::UnixEpoch()};
    if (zone.empty()) return parsed;
    if (absl::ascii_isalpha(zone[0])) zone = "Z";
    if (!absl::ParseTime("%H:%M:%E*S%Ez", clock + zone, &in_zone, nullptr)) return std::nullopt;
    parsed.offset = time - in_zone;
    return parsed;
  }

  double On(absl::CivilDay day, End end) const {
    if (offset) return ToWallTime(absl::FromCivil(day, absl::UTCTimeZone()) + clock - *offset);
    absl::Duration fraction;
    const auto [first, last] = FromLocalTime(
        absl::CivilSecond(day) + absl::IDivDuration(clock, absl::Seconds(1), &fraction));
    return ToWallTime((end == End::kSince ? first : last) + fraction);
  }

  // Returns the last time that the clock showed this, or the next if that was before `earliest`.
  double Near(absl::Time now, double earliest, End end) const {
    absl::CivilDay day =
        absl::ToCivilDay(now + offset.value_or(LocalOffset(now)), absl::UTCTimeZone());
    if (On(day, End::kSince) > ToWallTime(now)) --day;
    return On(On(day, end) < earliest ? day + 1 : day, end);
  }

  absl::Duration clock;                  // Since midnight.
  std::optional<absl::Duration> offset;  // From UTC, unless it is local time.
};

absl::StatusOr<double> ParseBound(absl::string_view padded, absl::Time now, double earliest,
                                  End end) {
  static const RE2 kNumber(R"(\d+(\.\d*)?([eE]\+?\d\d?)?)");
  static const RE2 kSeconds(R"(@-?\d+(\.\d*)?([eE][+-]?\d\d?)?)");
  static const RE2 kDate(R"((\d{4}-\d\d?-\d\d?)(?:(?:[Tt]| +)(.+))?)");
  const std::string text(absl::StripAsciiWhitespace(padded));
  if (RE2::FullMatch(text, kNumber)) return ParseUnixTime(text, now);
  if (double seconds = 0;
      RE2::FullMatch(text, kSeconds) && absl::SimpleAtod(text.substr(1), &seconds))
    return seconds;
  if (const std::optional<TimeOfDay> time = TimeOfDay::Parse(text)) {
    if (!time->offset) RETURN_IF_ERROR(CheckLocalZone());
    return time->Near(now, earliest, end);
  }

  std::string date;
  std::string rest;
  if (!RE2::FullMatch(text, kDate, &date, &rest)) return ParseAge(text, now);
  absl::CivilDay day;
  if (!absl::ParseCivilTime(date, &day)) return InvalidArgument("there is no day ", date);
  if (!rest.empty()) {
    const std::optional<TimeOfDay> time = TimeOfDay::Parse(rest);
    if (!time) return NotATime(text);
    if (!time->offset) RETURN_IF_ERROR(CheckLocalZone());
    return time->On(day, end);
  }
  RETURN_IF_ERROR(CheckLocalZone());
  if (end == End::kSince) return TimeOfDay().On(day, End::kSince);
  return std::nextafter(TimeOfDay().On(day + 1, End::kSince), -HUGE_VAL);
}

}  // namespace

absl::StatusOr<double> ParseSince(absl::string_view text, absl::Time now) {
  return ParseBound(text, now, -HUGE_VAL, End::kSince);
}

absl::StatusOr<double> ParseUntil(absl::string_view text, absl::Time now, double since) {
  return ParseBound(text, now, since, End::kUntil);
}

}  // namespace graphtap
