// Holds what the quantization ops share.
#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap {

// The parts of a tensor that each have a range of their own.
class Channels {
 public:
  // Makes a channel for each index along `axis`, or one in all if that is -1.
  static absl::StatusOr<Channels> Along(const Shape& shape, int64_t axis);

  int64_t count() const { return count_; }

  // Checks that inputs 1 and 2, the ends of the ranges, have a value for each channel.
  absl::Status CheckRanges(const KernelContext& context) const;

  // Calls `visit` with each element of one channel.
  template <typename T, typename Visit>
  void ForEach(int64_t channel, std::span<T> values, Visit visit) const {
    for (int64_t at = channel * run_; at < std::ssize(values); at += count_ * run_) {
      for (T& value : values.subspan(at, run_)) visit(value);
    }
  }

 private:
  Channels(bool has_axis, int64_t count, int64_t run)
      : has_axis_(has_axis), count_(count), run_(run) {}

  bool has_axis_;
  int64_t count_;
  int64_t run_;  // How many neighbouring elements share a channel.
};

// The integers that stand for a range.
struct Levels {
  // The lowest is left out if `is_narrow`.
  static Levels Of(int bits, bool is_signed, bool is_narrow) {
    const int64_t count = int64_t{1} << bits;
    const int64_t first = is_signed ? -count / 2 : 0;
    return {first + (is_narrow ? 1 : 0), first + count - 1};
  }

  int64_t lowest;
  int64_t highest;
};

// Returns the largest factor that takes `end` no further from zero than `level`.
template <typename T>
T ScaleTo(int64_t level, T end) {
  const auto limit = static_cast<T>(level);
  return limit * end > 0 ? limit / end : std::numeric_limits<T>::max();
}

// Clamps the value. Unlike std::clamp, this is defined even if `min` is above `max`.
template <typename T>
T Clip(T value, T min, T max) {
  return std::max(std::min(value, max), min);
}

}  // namespace graphtap
