#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace graphtap {

// A histogram of durations, as Prometheus wants one.
struct Latencies {
  // In seconds. A duration that equals a bound is in that bound's bucket.
  static constexpr std::array kBounds = {1e-5, 2.5e-5, 1e-4,  2.5e-4, 1e-3, 2.5e-3,
                                         5e-3, 0.01,   0.025, 0.05,   0.1,  0.25,
                                         0.5,  1.0,    2.5,   10.0,   60.0};

  void Add(double seconds) {
    ++counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
    sum += seconds;
  }

  void Merge(const Latencies& other) {
    for (size_t i = 0; i < counts.size(); ++i) counts[i] += other.counts[i];
    sum += other.sum;
  }

  std::array<uint64_t, kBounds.size() + 1> counts{};
  double sum = 0;
};

}  // namespace graphtap
