// Dispatches from a DType known at run time to code compiled for its C++ type.
#pragma once

#include <type_traits>

#include "graphtap/runtime/dtype.h"

namespace graphtap {

template <typename... T>
struct Types {};

template <typename... A, typename... B>
constexpr Types<A..., B...> operator+(Types<A...> /*first*/, Types<B...> /*second*/) {
  return {};
}

inline constexpr Types<float, double, Half, Bfloat16> kFloatTypes;
inline constexpr Types<int8_t, int16_t, int32_t, int64_t> kSignedTypes;
inline constexpr Types<uint8_t, uint16_t, uint32_t, uint64_t> kUnsignedTypes;
inline constexpr Types<std::complex<float>, std::complex<double>> kComplexTypes;
inline constexpr Types<bool> kBoolType;
inline constexpr Types<std::string> kStringType;
inline constexpr auto kIntegerTypes = kSignedTypes + kUnsignedTypes;
inline constexpr auto kRealTypes = kFloatTypes + kIntegerTypes;
inline constexpr auto kNumberTypes = kRealTypes + kComplexTypes;
inline constexpr auto kAllTypes = kNumberTypes + kBoolType + kStringType;

// Calls `function.operator()<T>()` with the T of `dtype`. Returns false if it is not in the list.
template <typename... T, typename Function>
bool Dispatch(Types<T...> /*types*/, DType dtype, Function&& function) {
  return ((dtype == kDTypeOf<T> && (function.template operator()<T>(), true)) || ...);
}

template <typename... T>
bool IsOneOf(Types<T...> /*types*/, DType dtype) {
  return ((dtype == kDTypeOf<T>) || ...);
}

template <typename T>
inline constexpr bool kIsShortFloat = std::is_same_v<T, Half> || std::is_same_v<T, Bfloat16>;

template <typename T>
inline constexpr bool kIsComplex =
    std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;

// Returns the value in a type that has arithmetic.
template <typename T>
decltype(auto) Widen(const T& value) {
  if constexpr (kIsShortFloat<T>) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

template <typename T>
using Widened = std::conditional_t<kIsShortFloat<T>, float, T>;

}  // namespace graphtap
