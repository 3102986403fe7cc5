// Scans floats, in the widest vectors that the CPU has.
#pragma once

#include <cstdint>

namespace graphtap {

bool AreFloatsFinite(const float* x, int64_t count);

// Returns whether all are from -limit to limit, which NaN is not.
bool AreFloatsWithin(const float* x, int64_t count, float limit);

struct FloatSpread {
  float min = 0;
  float max = 0;
  double mean = 0;
  // This sums the squared distances from the mean. If it is not finite, the other fields mean
  // nothing.
  double squares = 0;
};

// Measures the floats. It sums in floats, so it is only for 1 to a few thousand elements.
FloatSpread MeasureFloats(const float* x, int64_t count);

}  // namespace graphtap
