#pragma once

#include <cmath>
#include <cstdint>

namespace graphtap {

// Whether ten decimal digits say exactly what `number` is, as they do for 0.5 and 1234567.125 but
// not for any float near 0.1. Such a number is printed alike whatever type it came in.
inline bool IsShortDecimal(float number) {
  // Each binary place after the point takes one decimal place, and 2^-15 has eleven digits.
  const auto is_whole = [](double x) { return x == static_cast<double>(static_cast<int64_t>(x)); };
  double digits = std::abs(number);
  if (!(digits < 1e10) || !is_whole(digits * 0x1p14)) return false;
  for (double scaled = digits; digits < 1e10; scaled *= 2, digits *= 10) {
    if (is_whole(scaled)) return true;
  }
  return false;
}

}  // namespace graphtap
