#pragma once

#include <cmath>
#include <compare>
#include <concepts>
#include <cstdint>

namespace graphtap {

// A scalar with every digit that it came with. Any C++ number converts to one.
struct Number {
  Number() = default;
  Number(double nearest, int16_t remainder, bool is_float32)
      : nearest(nearest), remainder(remainder), is_float32(is_float32) {}

  template <typename T>
    requires std::convertible_to<const T&, double>
  Number(const T& value)  // NOLINT(google-explicit-constructor)
      : nearest(static_cast<double>(value)), is_float32(std::same_as<T, float>) {
    if constexpr (std::integral<T> && sizeof(T) == sizeof(uint64_t))
      remainder = static_cast<int16_t>(static_cast<uint64_t>(value) - IntegerBits());
  }

  // Whether it is a whole number that an int64 or a uint64 holds.
  bool IsInteger() const {
    return std::trunc(nearest) == nearest && nearest >= -0x1p63 &&
           (nearest < 0x1p64 || (nearest == 0x1p64 && remainder < 0));
  }

  // The integer as a uint64. Cast it to an int64 if `nearest` is negative.
  uint64_t IntegerBits() const {
    if (nearest < 0) return static_cast<uint64_t>(static_cast<int64_t>(nearest)) + remainder;
    return (nearest < 0x1p64 ? static_cast<uint64_t>(nearest) : 0) + remainder;
  }

  std::partial_ordering operator<=>(const Number& other) const {
    return nearest == other.nearest ? remainder <=> other.remainder : nearest <=> other.nearest;
  }
  bool operator==(const Number& other) const { return std::is_eq(*this <=> other); }

  double nearest = 0;
  int16_t remainder = 0;    // An integer beyond 2^53 is `nearest` plus this.
  bool is_float32 = false;  // It has no more digits than a float32 has.
};

}  // namespace graphtap
