#include "runtime/cpu/window_loops.h"

#include <cfloat>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/window_loops.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {

void Gather(const Window& window, const ImageRows input, int64_t y, int64_t begin, int64_t end,
            float* patches) {
  const auto [depth, height, width] = window.axes;
  const int64_t channels = window.channels;
  const int64_t run = width.size * channels;
  const auto [first_j, end_j] = height.PositionsInside(y);
  const int64_t overrun = (kLanes - run % kLanes) % kLanes;
  const bool is_solid = end_j - first_j == height.size && width.dilation == 1;
  for (int64_t x = begin; x < end; ++x, patches += height.size * run) {
    const int64_t at = width.Origin(x) * channels;
    // Whole vectors are faster. What they write past a run is written over by the next.
    if (is_solid && at >= 0 && at + run + overrun <= width.input * channels) {
      for (int64_t j = 0; j < height.size; ++j) {
        const float* const from = input.At(height.Origin(y) + j * height.dilation) + at;
        for (int64_t i = 0; i < run; i += kLanes) Write(Read(from + i), patches + j * run + i);
      }
      continue;
    }
    const auto [first_k, end_k] = width.PositionsInside(x);
    if (end_j - first_j < height.size || end_k - first_k < width.size)
      std::fill_n(patches, height.size * run, 0.F);
    for (int64_t j = first_j; j < end_j; ++j) {
      const float* const row = input.At(height.Origin(y) + j * height.dilation);
      for (int64_t k = first_k; k < end_k; ++k) {
        std::copy_n(row + (at + k * width.dilation * channels), channels,
                    patches + j * run + k * channels);
      }
    }
  }
}

void Pool(PoolRule rule, const Window& window, const float* input, float* out, int64_t begin,
          int64_t end) {
  const auto [depth, height, width] = window.axes;
  const int64_t channels = window.channels;
  const bool is_sum = rule == PoolRule::kSum;
  const bool keeps_nan = rule == PoolRule::kMaximum;
  const float lowest = keeps_nan ? -HUGE_VALF : -FLT_MAX;
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    const auto [row, x] = std::div(pixel, width.output);
    const auto [image, y] = std::div(row, height.output);
    const auto [first_j, end_j] = height.PositionsInside(y);
    const auto [first_k, end_k] = width.PositionsInside(x);
    const int64_t origin =
        (image * height.input + height.Origin(y)) * width.input + width.Origin(x);
    const bool has_zero = rule == PoolRule::kLargestOrPadding &&
                          (end_j - first_j < height.size || end_k - first_k < width.size);
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      Vector total = Splat(is_sum || has_zero ? 0 : lowest);
      for (int64_t j = first_j; j < end_j; ++j) {
        for (int64_t k = first_k; k < end_k; ++k) {
          const Vector value =
              Read(input + (origin + j * width.input + k) * channels + channel, channels - channel);
          if (is_sum) {
            total = total + value;
          } else if (keeps_nan) {
            total = Greater(total, value);
          } else {
            total = hn::IfThenElse(value > total, value, total);
          }
        }
      }
      Write(total, out + pixel * channels + channel, channels - channel);
    }
  }
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(Gather);
HWY_EXPORT(Pool);

void GatherPatches(const Window& window, const ImageRows& input, int64_t y, int64_t begin,
                   int64_t end, float* patches) {
  HWY_DYNAMIC_DISPATCH(Gather)(window, input, y, begin, end, patches);
}

void PoolFloats(PoolRule rule, const Window& window, const float* input, float* out, int64_t begin,
                int64_t end) {
  HWY_DYNAMIC_DISPATCH(Pool)(rule, window, input, out, begin, end);
}

}  // namespace graphtap
#endif
