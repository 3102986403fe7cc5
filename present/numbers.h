// Numbers as text that reads back as the same number: "0.1", "1e-09", "nan", "inf" or "-inf".
#pragma once

#include <fmt/compile.h>

#include <array>
#include <cmath>
#include <string>

#include "base/short_decimal.h"
#include "graphtap/base/number.h"

namespace graphtap {

template <typename T>
[[gnu::flatten]] void AppendShortest(T number, std::string& out) {
  std::array<char, 32> text;
  out.append(text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}"), number) - text.data());
}

// A whole number has all its digits, since a float's shortest text would be another integer: that
// of 1073741824 is 1073741800. Many writers store integers and doubles as a float32.
inline void AppendNumber(Number number, std::string& out) {
  const auto narrow = static_cast<float>(number.nearest);
  if (std::isnan(number.nearest)) {
    out += "nan";  // Whatever its sign.
  } else if (number.nearest == 0) {
    out += std::signbit(number.nearest) ? "-0.0" : "0";  // Many parsers take "-0" for an integer.
  } else if (number.IsInteger() && number.nearest < 0) {
    AppendShortest(static_cast<int64_t>(number.IntegerBits()), out);
  } else if (number.IsInteger()) {
    AppendShortest(number.IntegerBits(), out);
  } else if (number.is_float32 && !IsShortDecimal(narrow)) {
    AppendShortest(narrow, out);
  } else {
    AppendShortest(number.nearest, out);
  }
}

inline std::string FormatNumber(Number number) {
  std::string text;
  AppendNumber(number, text);
  return text;
}

}  // namespace graphtap
