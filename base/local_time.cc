#include "base/local_time.h"

#include <ctime>

namespace graphtap {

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
