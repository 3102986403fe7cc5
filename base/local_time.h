// The zone that TZ names. Abseil takes a POSIX rule such as JST-9 for UTC, so libc does the work.
#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

namespace graphtap {

// Fails if TZ is neither a zone nor a rule, which libc would take for UTC.
absl::Status CheckLocalZone();

// How far the local clock is ahead of UTC at `time`.
absl::Duration LocalOffset(absl::Time time);

// When the local clock shows a time. The two differ if the clocks went back over it. If they
// skipped it, both are when the clock would have shown it had it been left alone.
struct Occurrences {
  absl::Time first;
  absl::Time last;
};
Occurrences FromLocalTime(absl::CivilSecond shown);

}  // namespace graphtap
