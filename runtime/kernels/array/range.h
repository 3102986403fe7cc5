#pragma once

#include <cmath>
#include <type_traits>

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {

// Returns the result of one operation in T, which for a 16-bit float must be rounded.
template <typename T>
Widened<T> Rounded(Widened<T> value) {
  return Widen(static_cast<T>(value));
}

// Returns how many steps of `delta` lie in [start, limit), which is 0 if `delta` leads away from
// `limit`.
template <typename T>
absl::StatusOr<int64_t> CountSteps(Widened<T> start, Widened<T> limit, Widened<T> delta) {
  if (delta == 0) return InvalidArgument("Requires delta != 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  if constexpr (std::is_integral_v<T>) {
    const auto distance = [](T a, T b) {
      return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
    };
    const uint64_t count = (distance(start, limit) - 1) / distance(delta, 0) + 1;
    if (count <= kMax) return static_cast<int64_t>(count);
  } else {
    const Widened<T> count = std::ceil(std::abs(Rounded<T>(Rounded<T>(limit - start) / delta)));
    if (count < static_cast<Widened<T>>(kMax)) return static_cast<int64_t>(count);
  }
  return InvalidArgument("Requires ((limit - start) / delta) <= ", kMax);
}

}  // namespace graphtap
