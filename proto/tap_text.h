// The settings of a tap as users write them. They are apart from the runtime's Tap, so that a
// command can check them, and send them to a daemon, without the runtime.
#pragma once

#include <array>
#include <cstdint>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphtap {

// The names of what a tap can record, in the order of Tap::As and of TapOrder's `form`.
inline constexpr std::array<absl::string_view, 5> kTapForms = {"statistics", "histogram", "print",
                                                               "tensor", "profile"};

inline constexpr uint64_t kMaxTapBytes = uint64_t{256} << 20;

// Fails if `max_bytes` is over kMaxTapBytes.
absl::Status CheckTapBytes(uint64_t max_bytes);

struct TapBounds {
  float low;
  float high;
};

// Reads "finite", "LOW:HIGH", "LOW:" or ":HIGH". An end that is not given is infinite.
absl::StatusOr<TapBounds> ParseTapBounds(absl::string_view text);

}  // namespace graphtap
