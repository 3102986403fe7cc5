#include "base/units.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include "base/status.h"

namespace graphtap {
namespace {

std::string Squeeze(absl::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(text), {{" ", ""}, {"µ", "u"}});
}

}  // namespace

absl::StatusOr<uint64_t> ParseBytes(absl::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<absl::string_view, double>>({{"", 1},
                                                                               {"b", 1},
                                                                               {"kb", 1e3},
                                                                               {"mb", 1e6},
                                                                               {"gb", 1e9},
                                                                               {"tb", 1e12},  //
                                                                               {"kib", 0x1p10},
                                                                               {"mib", 0x1p20},
                                                                               {"gib", 0x1p30},
                                                                               {"tib", 0x1p40}});
  const std::string plain = Squeeze(text);
  const size_t unit_start = std::min(plain.find_first_not_of("0123456789."), plain.size());
  double count = 0;
  if (absl::SimpleAtod(plain.substr(0, unit_start), &count)) {
    for (const auto& [name, bytes] : kUnits) {
      if (name == plain.substr(unit_start) && count * bytes < 0x1p62) {
        return static_cast<uint64_t>(count * bytes);
      }
    }
  }
  return InvalidArgument("'", text, "' is not a size such as 512KiB, 64MiB or 10GB");
}

absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text) {
  constexpr absl::Duration kLongest = absl::Hours(24 * 365 * 100);
  std::string rest = Squeeze(text);
  double days = 0;  // Abseil stops at hours.
  if (const size_t unit = rest.find('d');
      unit != std::string::npos && absl::SimpleAtod(rest.substr(0, unit), &days)) {
    rest = unit + 1 == rest.size() ? "0" : rest.substr(unit + 1);
  }
  absl::Duration duration;
  if (absl::ParseDuration(rest, &duration) && duration >= absl::ZeroDuration() && days >= 0) {
    duration += days * absl::Hours(24);
    if (duration <= kLongest) return duration;
    return InvalidArgument("'", text, "' is over the limit of 100 years");
  }
  return InvalidArgument("'", text, "' is not a duration such as 100ms, 30s, 1h30m or 7d");
}

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto count = static_cast<double>(bytes);
  size_t unit = 0;
  for (; count >= 1024 && unit + 1 < kUnits.size(); ++unit) count /= 1024;
  return absl::StrFormat("%.*g %s", count < 999.5 ? 3 : 4, count, kUnits[unit]);
}

}  // namespace graphtap
