#include "cli/models/tap_flags.h"

#include "base/status.h"
#include "base/units.h"
#include "recorder/tap_settings.h"

namespace graphtap {

void DeclareTapSettings(Flags& flags, const std::string& prefix, Tap& tap) {
  const auto parse_form = [](const std::string& text) -> absl::StatusOr<Tap::As> {
    ASSIGN_OR_RETURN(const size_t form, ParseChoice(text, kTapForms));
    return static_cast<Tap::As>(form);
  };
  const auto set_bytes = [&tap](const std::string& text) {
    ASSIGN_OR_RETURN(tap.max_bytes, ParseBytes(text));
    return CheckTap(tap);
  };
  flags.Parsed(prefix + "as", "FORM", tap.as, parse_form,
               "What a tap records: statistics (the default), histogram, print or tensor");
  flags.Count(prefix + "every", tap.every, 1, std::numeric_limits<int64_t>::max(),
              "Record in every Nth step (1)");
  flags.Parsed(prefix + "range", "LOW:HIGH", tap.range, ParseRange,
               "Record an assert if an element is outside it, or with 'finite' is NaN or infinite");
  flags.Parsed(prefix + "max-bytes", "SIZE", set_bytes,
               "Record a larger tensor as statistics (1MiB)");
}

void WatchFlags::Declare(Flags& flags) {
  flags.Option("--tap", "TENSOR", tensors_, "An inner tensor to watch, or a pattern");
  DeclareTapSettings(flags, "--tap-", settings_);
  flags.Choice("--check-numerics", check_numerics_, {"off", "record", "fail"},
               "Name the first op that makes a NaN or an infinity, and go on or fail");
}

void WatchFlags::ApplyTo(ModelSpec& spec) const {
  for (const std::string& tensor : tensors_) spec.taps.emplace_back(settings_).tensor = tensor;
  if (check_numerics_ == "off") spec.check_numerics = NumericsCheck::kOff;
  if (check_numerics_ == "record") spec.check_numerics = NumericsCheck::kRecord;
  if (check_numerics_ == "fail") spec.check_numerics = NumericsCheck::kFail;
}

}  // namespace graphtap
