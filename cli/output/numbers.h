#pragma once

#include <charconv>
#include <cmath>
#include <string>

#include "graphtap/reader/value.h"

namespace graphtap {

// The shortest text that reads back as the same number: "0.1", "1e-09", "nan", "inf" or "-inf".
template <typename T>
void AppendNumber(T number, std::string& out) {
  if (std::isnan(number)) {
    out += "nan";  // Whatever its sign.
    return;
  }
  std::array<char, 32> text;
  out.append(text.data(), std::to_chars(text.begin(), text.end(), number).ptr - text.data());
}

// Never with an exponent.
inline void AppendWallTime(double seconds, std::string& out) {
  constexpr double kLargestPlain = 1e15;
  if (!(std::abs(seconds) < kLargestPlain && std::abs(seconds) >= 1))
    return AppendNumber(seconds, out);
  std::array<char, 32> text;
  out.append(
      text.data(),
      std::to_chars(text.begin(), text.end(), seconds, std::chars_format::fixed).ptr - text.data());
}

inline void AppendScalar(const Value& value, std::string& out) {
  if (value.is_float32) {
    AppendNumber(static_cast<float>(value.scalar), out);
  } else {
    AppendNumber(value.scalar, out);
  }
}

}  // namespace graphtap
