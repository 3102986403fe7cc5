// A tap's settings as text, for config files, flags and the admin socket alike.
#pragma once

#include "graphtap/runtime/taps.h"
#include "proto/tap_text.h"

namespace graphtap {

inline constexpr size_t kMaxTapsOfAJob = 256;

// Checks settings that came from a user.
absl::Status CheckTap(const Tap& tap);

// Reads "finite", "LOW:HIGH", "LOW:" or ":HIGH".
absl::StatusOr<Tap::Range> ParseRange(absl::string_view text);

// "dense/Relu as histogram, every 10 steps, in [0, 6]"
std::string DescribeTap(const Tap& tap);

}  // namespace graphtap
