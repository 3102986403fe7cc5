#include "base/local_time.h"

#include <cstdlib>
#include <ctime>

#include <absl/strings/strip.h>

namespace graphtap {

absl::Status CheckLocalZone() {
  const char* const set = std::getenv("TZ");
  const std::string name(absl::StripPrefix(set == nullptr ? "" : set, ":"));
  // A rule has an offset, and a slash only after a comma.
  const size_t digit = name.find_first_of("0123456789");
  const bool is_rule = digit != std::string::npos && digit < name.find('/');
  absl::TimeZone zone;
  if (name.empty() || name == "GMT" || is_rule || absl::LoadTimeZone(name, &zone))
    return absl::OkStatus();
  return absl::InvalidArgumentError("TZ is '" + name +
                                    "', which is not a time zone on this machine");
}

absl::Duration LocalOffset(absl::Time time) {
  const std::time_t seconds = absl::ToTimeT(time);
  std::tm parts{};
  return absl::Seconds(localtime_r(&seconds, &parts) != nullptr ? parts.tm_gmtoff : 0);
}

Occurrences FromLocalTime(absl::CivilSecond shown) {
  // mktime picks either occurrence, so this tries the offsets of the day before and the day after.
  const absl::Time as_utc = absl::FromCivil(shown, absl::UTCTimeZone());
  const absl::Time before = as_utc - LocalOffset(as_utc - absl::Hours(24));
  const absl::Time after = as_utc - LocalOffset(as_utc + absl::Hours(24));
  const auto fits = [&](absl::Time time) { return time + LocalOffset(time) == as_utc; };
  const absl::Time last = fits(after) ? after : before;
  return {fits(before) ? before : last, last};
}

}  // namespace graphtap
