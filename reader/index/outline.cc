#include "reader/index/outline.h"

#include <algorithm>

namespace graphtap {

int64_t ToMicros(double wall_time) {
  constexpr double kFarthest = 4e18;
  if (std::isnan(wall_time)) return 0;
  return static_cast<int64_t>(std::clamp(wall_time * 1e6 + 0.5, -kFarthest, kFarthest));
}

Cell Cell::Of(int64_t position, int64_t step, double wall_time, Number value) {
  Cell cell{
      .index = position, .step = step, .wall_time = wall_time, .mean = value.nearest, .count = 1};
  if (std::isfinite(value.nearest)) {
    cell.min = value.nearest;
    cell.max = value.nearest;
    cell.min_remainder = value.remainder;
    cell.max_remainder = value.remainder;
  } else {
    cell.nonfinite = 1;
  }
  return cell;
}

// Apart from the rounding of the mean, the result does not depend on the order of the merges. So a
// chart is the same whether it comes from the records or from their summaries.
void Cell::Merge(const Cell& other) {
  if (other.step < step || (other.step == step && other.wall_time < wall_time)) {
    step = other.step;
    wall_time = other.wall_time;
  }
  if (other.least() < least()) {
    min = other.min;
    min_remainder = other.min_remainder;
  }
  if (other.greatest() > greatest()) {
    max = other.max;
    max_remainder = other.max_remainder;
  }
  if (count == nonfinite) {
    mean = other.count == other.nonfinite ? mean + other.mean : other.mean;
  } else if (const auto more = static_cast<double>(other.count - other.nonfinite); more > 0) {
    // A sum could overflow where no value does.
    const double share = more / (more + static_cast<double>(count - nonfinite));
    mean = std::clamp(mean * (1 - share) + other.mean * share, min, max);
  }
  count += other.count;
  nonfinite = std::min<uint64_t>(uint64_t{nonfinite} + other.nonfinite, UINT32_MAX);
}

ChartPoint Cell::ToPoint(bool is_float32) const {
  const auto round = [&](Number number) {
    return is_float32 ? Number(static_cast<float>(number.nearest)) : number;
  };
  // If the values are all the same, least() has digits of a large integer that `mean` lacks.
  const Number exact_mean = least() == greatest() ? least() : Number(mean);
  return {step, wall_time, count, nonfinite, round(exact_mean), round(least()), round(greatest())};
}

bool Outline::Add(Cell point) {
  point.index >>= shift_;
  if (hint_ < cells_.size() && cells_[hint_].index < point.index) ++hint_;
  const bool fits = (hint_ == 0 || cells_[hint_ - 1].index < point.index) &&
                    (hint_ == cells_.size() || cells_[hint_].index >= point.index);
  if (!fits)
    hint_ = std::ranges::lower_bound(cells_, point.index, {}, &Cell::index) - cells_.begin();
  if (hint_ < cells_.size() && cells_[hint_].index == point.index) {
    cells_[hint_].Merge(point);
    return false;
  }
  cells_.insert(cells_.begin() + static_cast<ptrdiff_t>(hint_), point);
  return true;
}

void Outline::Merge(const Outline& other) {
  if (other.shift_ > shift_) Widen(other.shift_);
  for (Cell cell : other.cells_) {
    cell.index <<= other.shift_;
    Add(cell);
  }
}

void Outline::Shrink(size_t max_cells) {
  while (cells_.size() > max_cells) Widen(shift_ + 1);
  if (cells_.capacity() > 2 * max_cells) cells_.shrink_to_fit();
}

void Outline::Widen(int shift) {
  size_t kept = 0;
  for (Cell cell : cells_) {
    cell.index >>= shift - shift_;
    if (kept > 0 && cells_[kept - 1].index == cell.index) {
      cells_[kept - 1].Merge(cell);
    } else {
      cells_[kept++] = cell;
    }
  }
  cells_.resize(kept);
  shift_ = shift;
  hint_ = 0;
}

void Outline::DropBefore(int64_t position) {
  cells_.erase(cells_.begin(),
               std::ranges::lower_bound(cells_, position >> shift_, {}, &Cell::index));
  hint_ = 0;
}

bool Outline::Remove(int64_t position) {
  hint_ = 0;
  return std::erase_if(cells_, [&](const Cell& cell) { return cell.index == position >> shift_; }) >
         0;
}

AxisRange Outline::CellAround(int64_t position) const {
  const auto low_bits = static_cast<int64_t>((uint64_t{1} << shift_) - 1);
  return {position & ~low_bits, position | low_bits};
}

Outline Outline::Part(const AxisRange& range) const {
  Outline part(shift_);
  if (range.is_empty()) return part;
  part.cells_.assign(std::ranges::lower_bound(cells_, range.first >> shift_, {}, &Cell::index),
                     std::ranges::upper_bound(cells_, range.last >> shift_, {}, &Cell::index));
  return part;
}

uint64_t Outline::CountPoints() const {
  uint64_t count = 0;
  for (const Cell& cell : cells_) count += cell.count;
  return count;
}

}  // namespace graphtap
