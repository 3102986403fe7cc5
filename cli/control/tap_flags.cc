#include "cli/control/tap_flags.h"

#include <limits>

#include "base/status.h"
#include "base/text.h"

namespace graphtap {

void TapFlags::Declare(Flags& flags, const std::string& prefix, Target target) {
  // The last form is a profile, which only a daemon keeps.
  const bool has_profiles = target == Target::kDaemon;
  const auto parse_form = [has_profiles](const std::string& text) {
    return ParseChoice(text, std::span(kTapForms).first(kTapForms.size() - (has_profiles ? 0 : 1)));
  };
  const auto set_bytes = [this](const std::string& text) {
    ASSIGN_OR_RETURN(max_bytes, ParseBytes(text));
    return CheckTapBytes(max_bytes);
  };
  flags.Parsed(prefix + "as", "FORM", form, parse_form,
               absl::StrCat("What a tap records: statistics (the default), histogram, print",
                            has_profiles ? ", tensor or profile" : " or tensor"));
  flags.Count(prefix + "every", every, 1, std::numeric_limits<int64_t>::max(),
              "Record in every Nth step (1)");
  flags.Parsed(prefix + "range", "LOW:HIGH", range, ParseTapBounds,
               "Record an assert if an element is outside it, or with 'finite' is NaN or infinite");
  flags.Switch(prefix + "fail", fails, "Also fail the step if an element is outside the range");
  flags.Need(prefix + "fail", prefix + "range");
  flags.Parsed(prefix + "max-bytes", "SIZE", set_bytes,
               "Record a larger tensor as statistics (1MiB)");
}

}  // namespace graphtap
