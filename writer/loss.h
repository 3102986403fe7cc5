#pragma once

#include <string>

#include <absl/strings/str_cat.h>
#include <absl/time/time.h>

namespace graphtap {

// Records that were dropped, and that no record has told of yet.
struct Loss {
  void Add(uint64_t count, absl::Time now) {
    if (records == 0) first = now;
    last = now;
    records += count;
  }

  std::string Describe(absl::string_view cause) const {
    const auto format = [](absl::Time time) {
      return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
    };
    return absl::StrCat("dropped ", records, " record(s) from ", format(first), " to ",
                        format(last), ": ", cause);
  }

  uint64_t records = 0;
  absl::Time first;
  absl::Time last;
};

}  // namespace graphtap
