#include "proto/tap_text.h"

#include <limits>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "base/units.h"

namespace graphtap {

absl::Status CheckTapBytes(uint64_t max_bytes) {
  if (max_bytes <= kMaxTapBytes) return absl::OkStatus();
  return InvalidArgument("a tap can record at most ", FormatBytes(kMaxTapBytes));
}

absl::StatusOr<TapBounds> ParseTapBounds(absl::string_view text) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  TapBounds bounds{-kInfinity, kInfinity};
  if (absl::EqualsIgnoreCase(text, "finite")) return bounds;
  const std::vector<absl::string_view> ends = absl::StrSplit(text, ':');
  const auto read = [](absl::string_view end, float& number) {
    return absl::StripAsciiWhitespace(end).empty() || absl::SimpleAtof(end, &number);
  };
  if (ends.size() == 2 && read(ends[0], bounds.low) && read(ends[1], bounds.high) &&
      bounds.low <= bounds.high) {
    return bounds;
  }
  return InvalidArgument("must be finite, LOW:HIGH, LOW: or :HIGH, with the lower first, not '",
                         text, "'");
}

}  // namespace graphtap
