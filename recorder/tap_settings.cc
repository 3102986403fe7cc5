#include "recorder/tap_settings.h"

#include "base/status.h"

namespace graphtap {

absl::Status CheckTap(const Tap& tap) {
  RETURN_IF_ERROR(CheckTapBytes(tap.max_bytes));
  const bool is_sound = tap.every >= 1 && static_cast<size_t>(tap.as) < kTapForms.size();
  return is_sound ? absl::OkStatus() : InvalidArgument("the tap's settings are out of range");
}

absl::StatusOr<Tap::Range> ParseRange(absl::string_view text) {
  ASSIGN_OR_RETURN(const TapBounds bounds, ParseTapBounds(text));
  return Tap::Range{bounds.low, bounds.high};
}

std::string DescribeTap(const Tap& tap) {
  std::string text = absl::StrCat(tap.tensor, " as ", kTapForms[static_cast<size_t>(tap.as)]);
  if (tap.every > 1) absl::StrAppend(&text, ", every ", tap.every, " steps");
  if (tap.range == Tap::Range()) {
    text += ", finite";
  } else if (tap.range) {
    absl::StrAppend(&text, ", in [", tap.range->low, ", ", tap.range->high, "]");
  }
  return tap.fails ? text + " or the step fails" : text;
}

}  // namespace graphtap
