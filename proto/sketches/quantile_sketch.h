#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace graphtap {

// The distribution of some weighted numbers, as a bounded list of points that each stand for a
// group of neighbours. A number that is common keeps a point of its own, so ties stay exact.
// Sketches merge by adding each other's points. Not thread-safe.
class QuantileSketch {
 public:
  struct Point {
    double value = 0;
    double weight = 0;
    double count = 0;  // How many numbers were added for it.
  };

  // `point.value` must be finite.
  void Add(Point point) {
    points_.push_back(point);
    if (points_.size() >= kMaxPoints) Compact();
  }

  // Returns the points in rising order, with no value twice.
  std::span<const Point> Sorted();

  // Returns them pooled, so that none has over 1/`groups` of the weight unless it is one number,
  // and none is of fewer than `min_count` numbers.
  std::vector<Point> Pooled(size_t groups, double min_count);

  // Returns the value at each rank. The ranks rise from 0 to 1. Empty if the sketch is.
  std::vector<double> Quantiles(std::span<const double> ranks);

  bool empty() const { return points_.empty(); }

 private:
  static constexpr size_t kKeptGroups = 500;
  static constexpr size_t kMaxPoints = 4 * kKeptGroups;

  void Compact();

  std::vector<Point> points_;
  size_t sorted_ = 0;  // How many of the first points are in order.
};

// Returns the Kolmogorov-Smirnov distance: the largest gap between the two cumulative shares.
// Neither may be empty.
double KolmogorovSmirnov(QuantileSketch& a, QuantileSketch& b);

}  // namespace graphtap
