#include "proto/sketches/quantile_sketch.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace graphtap {
namespace {

using SketchPoint = QuantileSketch::Point;

double TotalWeight(std::span<const SketchPoint> points) {
  double total = 0;
  for (const SketchPoint& point : points) total += point.weight;
  return total;
}

SketchPoint MeanOf(std::span<const SketchPoint> group) {
  if (group.size() == 1) return group[0];
  SketchPoint mean{.weight = TotalWeight(group)};
  for (const SketchPoint& point : group) {
    mean.value += point.value * (point.weight / mean.weight);
    mean.count += point.count;
  }
  const double low = group.front().value;
  const double high = group.back().value;
  // A float takes half the space in a record, and between two floats it loses nothing that matters.
  if (static_cast<float>(low) == low && static_cast<float>(high) == high)
    mean.value = static_cast<float>(mean.value);
  mean.value = std::clamp(mean.value, low, high);
  return mean;
}

}  // namespace

std::span<const SketchPoint> QuantileSketch::Sorted() {
  if (sorted_ == points_.size()) return points_;
  const auto is_less = [](const Point& a, const Point& b) { return a.value < b.value; };
  const auto middle = points_.begin() + static_cast<ptrdiff_t>(sorted_);
  std::sort(middle, points_.end(), is_less);
  std::inplace_merge(points_.begin(), middle, points_.end(), is_less);
  size_t last = 0;
  for (size_t i = 1; i < points_.size(); ++i) {
    if (points_[i].value == points_[last].value) {
      points_[last].weight += points_[i].weight;
      points_[last].count += points_[i].count;
    } else {
      points_[++last] = points_[i];
    }
  }
  sorted_ = last + 1;
  points_.resize(sorted_);
  return points_;
}

std::vector<SketchPoint> QuantileSketch::Pooled(size_t groups, double min_count) {
  std::span<const Point> rest = Sorted();
  const double max_weight = TotalWeight(rest) / static_cast<double>(groups);
  std::vector<Point> pooled;
  double stray_weight = 0;
  while (!rest.empty()) {
    Point sum = rest[0];
    size_t size = 1;
    for (; size < rest.size(); ++size) {
      const Point& next = rest[size];
      const bool is_too_few = sum.count < min_count && next.count < min_count;
      if (sum.weight + next.weight > max_weight && !is_too_few) break;
      sum.weight += next.weight;
      sum.count += next.count;
    }
    // A few numbers that have no group give their weight to a neighbour, and leave its value alone.
    // Otherwise a common value, such as zero, would be a little different in each window.
    if (sum.count >= min_count) {
      pooled.push_back(MeanOf(rest.first(size)));
      pooled.back().weight += std::exchange(stray_weight, 0);
    } else {
      stray_weight += sum.weight;
    }
    rest = rest.subspan(size);
  }
  if (!pooled.empty()) pooled.back().weight += stray_weight;
  return pooled;
}

void QuantileSketch::Compact() {
  if (Sorted().size() <= kMaxPoints / 2) return;
  points_ = Pooled(kKeptGroups, 0);
  sorted_ = points_.size();
}

std::vector<double> QuantileSketch::Quantiles(std::span<const double> ranks) {
  const std::span<const Point> points = Sorted();
  if (points.empty()) return {};
  const double total = TotalWeight(points);
  std::vector<double> values;
  values.reserve(ranks.size());
  size_t place = 0;
  double reached = points[0].weight;
  for (const double rank : ranks) {
    while (reached < rank * total && place + 1 < points.size()) reached += points[++place].weight;
    values.push_back(points[place].value);
  }
  return values;
}

double KolmogorovSmirnov(QuantileSketch& a, QuantileSketch& b) {
  std::span<const SketchPoint> left = a.Sorted();
  std::span<const SketchPoint> right = b.Sorted();
  const double left_total = TotalWeight(left);
  const double right_total = TotalWeight(right);
  double gap = 0;
  double largest = 0;
  while (!left.empty() && !right.empty()) {
    const double value = std::min(left[0].value, right[0].value);
    if (left[0].value == value) {
      gap += left[0].weight / left_total;
      left = left.subspan(1);
    }
    if (right[0].value == value) {
      gap -= right[0].weight / right_total;
      right = right.subspan(1);
    }
    largest = std::max(largest, std::abs(gap));
  }
  return std::min(largest, 1.0);
}

}  // namespace graphtap
