// Looking over floats, in the widest vectors that the CPU has.
#pragma once

#include <cstdint>

namespace graphtap {

bool AreFloatsFinite(const float* x, int64_t count);

// Whether all are from -limit to limit, which NaN is not.
bool AreFloatsWithin(const float* x, int64_t count, float limit);

struct FloatSpread {
  float min = 0;
  float max = 0;
  double mean = 0;
  double squares = 0;  // Of the distances from the mean. If it is not finite, nothing here holds.
};

// Sums in floats, so it is for 1 to a few thousand elements.
FloatSpread MeasureFloats(const float* x, int64_t count);

}  // namespace graphtap
