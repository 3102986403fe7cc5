#include "recorder/tap_settings.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "base/units.h"

namespace graphtap {

absl::Status CheckTap(const Tap& tap) {
  if (tap.max_bytes > kMaxTapBytes)
    return InvalidArgument("a tap can record at most ", FormatBytes(kMaxTapBytes));
  const bool is_sound = tap.every >= 1 && static_cast<size_t>(tap.as) < kTapForms.size();
  return is_sound ? absl::OkStatus() : InvalidArgument("the tap's settings are out of range");
}

absl::StatusOr<Tap::Range> ParseRange(absl::string_view text) {
  Tap::Range range;
  if (absl::EqualsIgnoreCase(text, "finite")) return range;
  const std::vector<absl::string_view> ends = absl::StrSplit(text, ':');
  const auto read = [](absl::string_view end, float& number) {
    return absl::StripAsciiWhitespace(end).empty() || absl::SimpleAtof(end, &number);
  };
  if (ends.size() == 2 && read(ends[0], range.low) && read(ends[1], range.high) &&
      range.low <= range.high) {
    return range;
  }
  return InvalidArgument("must be finite, LOW:HIGH, LOW: or :HIGH, with the lower first, not '",
                         text, "'");
}

std::string DescribeTap(const Tap& tap) {
  std::string text = absl::StrCat(tap.tensor, " as ", kTapForms[static_cast<size_t>(tap.as)]);
  if (tap.every > 1) absl::StrAppend(&text, ", every ", tap.every, " steps");
  if (tap.range == Tap::Range()) return text + ", finite";
  if (tap.range) absl::StrAppend(&text, ", in [", tap.range->low, ", ", tap.range->high, "]");
  return text;
}

}  // namespace graphtap
