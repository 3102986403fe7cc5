// A series of any length in bounded memory, with every extreme kept.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "graphtap/reader/index_queries.h"

namespace graphtap {

inline int64_t PositionOn(Axis axis, int64_t step, double wall_time) {
  return axis == Axis::kStep ? step : ToMicros(wall_time);
}

// One point, or a summary of all the points in one bucket of an axis. It is a ChartPoint packed
// into 64 bytes, since an index holds hundreds of thousands.
struct Cell {
  static Cell Of(int64_t position, int64_t step, double wall_time, Number value);
  void Merge(const Cell& other);

  // With `is_float32`, the numbers are rounded to the type that the values were stored in.
  ChartPoint ToPoint(bool is_float32) const;

  Number least() const { return {min, min_remainder, false}; }
  Number greatest() const { return {max, max_remainder, false}; }

  int64_t index = 0;  // The bucket starts at index << shift.
  int64_t step = 0;   // The step and the time are those of the point with the lowest step.
  double wall_time = 0;
  double mean = 0;  // These three are of the finite values.
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
  uint64_t count = 0;
  uint32_t nonfinite = 0;
  int16_t min_remainder = 0;
  int16_t max_remainder = 0;
};

// A list of cells that are 2^shift wide, and start at multiples of that width. So the cells of a
// coarser outline, or of another run's, line up with these exactly.
class Outline {
 public:
  Outline() = default;
  explicit Outline(int shift) : shift_(shift) {}

  // Adds a point, whose `index` is its position on the axis. Returns whether it took a new cell.
  bool Add(Cell point);

  // Adds the cells of another outline. These are first widened, if those are wider.
  void Merge(const Outline& other);

  // Widens the cells until there are at most that many, which must be two or more.
  void Shrink(size_t max_cells);
  void Widen(int shift);
  void DropBefore(int64_t position);

  // Removes the cell that `position` is in. Returns false if there is none.
  bool Remove(int64_t position);

  // Returns the positions that share a cell with `position`.
  AxisRange CellAround(int64_t position) const;

  // Returns the cells that touch `range`.
  Outline Part(const AxisRange& range) const;

  int shift() const { return shift_; }
  std::span<const Cell> cells() const { return cells_; }
  uint64_t CountPoints() const;

 private:
  std::vector<Cell> cells_;
  size_t hint_ = 0;  // The cell that the last point went into. The next is usually near it.
  int shift_ = 0;
};

}  // namespace graphtap
