// Collects the floats under a two-dimensional window.
#pragma once

#include "runtime/cpu/window.h"

namespace graphtap {

// GatherPatches() copies out the window of each of the pixels [begin, end) of output row `y`, with
// zeros for the padding. It may write up to kPatchOverrun floats more.
inline constexpr int64_t kPatchOverrun = 16;
void GatherPatches(const Window& window, const ImageRows& input, int64_t y, int64_t begin,
                   int64_t end, float* patches);

enum class PoolRule : uint8_t {
  kSum,
  kMaximum,           // NaN wins.
  kLargestNumber,     // TensorFlow's maximum, which starts from the lowest float and skips NaN.
  kLargestOrPadding,  // This is kLargestNumber, with zeros for the padding.
};

// Pools the values under each window that lie inside the input, for the output pixels [begin, end).
void PoolFloats(PoolRule rule, const Window& window, const float* input, float* out, int64_t begin,
                int64_t end);

}  // namespace graphtap
