// A series of any length in bounded memory, with every extreme kept.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "graphtap/base/number.h"

namespace graphtap {

enum class Axis : uint8_t { kStep, kTime };

// A place on the time axis: microseconds since 1970.
int64_t ToMicros(double wall_time);

// Both ends count.
struct Interval {
  void Include(int64_t at) { Include({at, at}); }
  void Include(const Interval& other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
  bool is_empty() const { return first > last; }
  bool Holds(int64_t at) const { return first <= at && at <= last; }
  Interval Within(const Interval& other) const {
    return {std::max(first, other.first), std::min(last, other.last)};
  }

  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;
};

inline constexpr Interval kEverywhere = {INT64_MIN, INT64_MAX};

// One point, or all those in a stretch of an axis.
struct Cell {
  static Cell Of(int64_t place, int64_t step, double wall_time, Number value);
  void Merge(const Cell& other);

  // The mean of the finite values. If there is none, NaN or an infinity that it held.
  Number value() const { return least() == greatest() ? least() : Number(mean); }
  Number least() const { return {min, min_remainder, false}; }
  Number greatest() const { return {max, max_remainder, false}; }

  int64_t index = 0;  // The stretch starts at index << shift.
  int64_t step = 0;   // Both of its first point.
  double wall_time = 0;
  double mean = 0;
  double min = HUGE_VAL;  // Both of the finite values.
  double max = -HUGE_VAL;
  uint64_t count = 0;
  uint32_t nonfinite = 0;
  int16_t min_remainder = 0;
  int16_t max_remainder = 0;
};

// Cells that are a power of two wide, and start at multiples of that. So the cells of a coarser
// outline, or of another run's, line up with these exactly.
class Outline {
 public:
  Outline() = default;
  explicit Outline(int shift) : shift_(shift) {}

  // `point.index` is its place on the axis. Returns whether that took a new cell.
  bool Add(Cell point);

  // Widens the cells until there are at most that many, which must be two or more.
  void Shrink(size_t max_cells);
  void Widen(int shift);
  void DropBefore(int64_t place);

  // The cells that touch `range`.
  Outline Part(const Interval& range) const;

  int shift() const { return shift_; }
  std::span<const Cell> cells() const { return cells_; }
  uint64_t CountPoints() const;

 private:
  std::vector<Cell> cells_;
  size_t hint_ = 0;  // Where the last point went.
  int shift_ = 0;
};

}  // namespace graphtap
