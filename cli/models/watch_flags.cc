#include "cli/models/watch_flags.h"

namespace graphtap {

void WatchFlags::Declare(Flags& flags) {
  flags.Option("--tap", "TENSOR", tensors_, "An inner tensor to watch, or a pattern");
  tap_.Declare(flags, "--tap-", TapFlags::Target::kThisProcess);
  flags.Choice("--check-numerics", check_numerics_, {"off", "record", "fail"},
               "Name the op whose NaN or infinity gets out, and go on or fail");
}

void WatchFlags::ApplyTo(ModelSpec& spec) const {
  for (const std::string& tensor : tensors_) {
    Tap& tap = spec.taps.emplace_back();
    tap.tensor = tensor;
    tap.as = static_cast<Tap::As>(tap_.form);
    tap.every = tap_.every;
    if (tap_.range) tap.range = Tap::Range{tap_.range->low, tap_.range->high};
    tap.fails = tap_.fails;
    tap.max_bytes = tap_.max_bytes;
  }
  if (check_numerics_ == "off") spec.check_numerics = NumericsCheck::kOff;
  if (check_numerics_ == "record") spec.check_numerics = NumericsCheck::kRecord;
  if (check_numerics_ == "fail") spec.check_numerics = NumericsCheck::kFail;
}

}  // namespace graphtap
