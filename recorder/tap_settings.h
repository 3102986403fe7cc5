// A tap's settings as text, for config files, flags and the admin socket alike.
#pragma once

#include "graphtap/runtime/taps.h"

namespace graphtap {

// In the order of Tap::As.
inline constexpr std::array<absl::string_view, 4> kTapForms = {"statistics", "histogram", "print",
                                                               "tensor"};

inline constexpr size_t kMaxTapsOfAJob = 256;
inline constexpr uint64_t kMaxTapBytes = uint64_t{256} << 20;

// For settings that came from outside.
absl::Status CheckTap(const Tap& tap);

// Reads "finite", "LOW:HIGH", "LOW:" or ":HIGH".
absl::StatusOr<Tap::Range> ParseRange(absl::string_view text);

// "dense/Relu as histogram, every 10 steps, in [0, 6]"
std::string DescribeTap(const Tap& tap);

}  // namespace graphtap
