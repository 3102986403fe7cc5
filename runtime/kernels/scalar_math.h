// Arithmetic on two elements, with TensorFlow's results where C++ has none or another.
#pragma once

#include <cmath>
#include <functional>
#include <type_traits>

namespace graphtap {

// Integers wrap around.
template <typename Op>
struct Wrapping {
  template <typename T>
  T operator()(const T& a, const T& b) const {
    if constexpr (std::is_integral_v<T>) {
      using Unsigned = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
      return static_cast<T>(Op()(static_cast<Unsigned>(a), static_cast<Unsigned>(b)));
    } else {
      return Op()(a, b);
    }
  }
};

using Add = Wrapping<std::plus<>>;
using Subtract = Wrapping<std::minus<>>;
using Multiply = Wrapping<std::multiplies<>>;

// NaN wins.
template <typename Compare>
struct Extreme {
  template <typename T>
  T operator()(T a, T b) const {
    return Compare()(b, a) || std::isnan(b) ? b : a;
  }
};

using Maximum = Extreme<std::greater<>>;
using Minimum = Extreme<std::less<>>;

}  // namespace graphtap
