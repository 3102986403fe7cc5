#include "runtime/cpu/depthwise.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/depthwise.cc"
#include <hwy/foreach_target.h>
#include "runtime/cpu/simd.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace graphtap::HWY_NAMESPACE {
namespace {

// One row of the output, and the rows of the input and the filter that meet in it.
struct Row {
  const float* Input(int64_t j) const { return input.At(first_input_row + j * input_row_step); }

  ImageRows input;
  const float* filter;
  const float* scale;
  const float* bias;
  const float* residual;
  float* out;
  int64_t filter_rows;
  int64_t first_input_row;
  int64_t input_row_step;
  int64_t channels;
  WindowAxis width;
  float low;
  float high;
};

template <int kPixels>
HWY_INLINE void Begin(const Row& row, int64_t channel, int64_t count, Vector (&sums)[kPixels]) {
  const Vector bias =
      row.bias == nullptr || row.scale != nullptr ? Splat(0) : Read(row.bias + channel, count);
#pragma GCC unroll 8
  for (int p = 0; p < kPixels; ++p) sums[p] = bias;
}

template <int kPixels>
HWY_INLINE void Finish(const Row& row, int64_t x, int64_t channel, int64_t count,
                       Vector (&sums)[kPixels]) {
  if (row.scale != nullptr) {
    const Vector scale = Read(row.scale + channel, count);
    const Vector bias = Read(row.bias + channel, count);
#pragma GCC unroll 8
    for (int p = 0; p < kPixels; ++p) sums[p] = hn::MulAdd(sums[p], scale, bias);
  }
  int64_t at = x * row.channels + channel;
#pragma GCC unroll 8
  for (int p = 0; p < kPixels; ++p, at += row.channels) {
    if (row.residual != nullptr) sums[p] += Read(row.residual + at, count);
    Write(Clamp(sums[p], Splat(row.low), Splat(row.high)), row.out + at, count);
  }
}

// Neighbouring pixels, whose windows have the same positions inside the input, share each weight.
template <int kPixels, bool kIsWhole>
HWY_INLINE void ConvolveChannels(const Row& row, int64_t x, std::pair<int64_t, int64_t> positions,
                                 int64_t channel) {
  const int64_t channels = row.channels;
  const int64_t count = kIsWhole ? kLanes : channels - channel;
  const int64_t pixel_step = row.width.stride * channels;
  Vector sums[kPixels];
  Begin(row, channel, count, sums);
  for (int64_t j = 0; j < row.filter_rows; ++j) {
    const float* filter = row.filter + (j * row.width.size + positions.first) * channels + channel;
    const float* const input = row.Input(j);
    int64_t at = (row.width.Origin(x) + positions.first * row.width.dilation) * channels + channel;
    for (int64_t k = positions.first; k < positions.second;
         ++k, filter += channels, at += row.width.dilation * channels) {
      const Vector weight = Read(filter, count);
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p)
        sums[p] = hn::MulAdd(Read(input + at + p * pixel_step, count), weight, sums[p]);
    }
  }
  Finish(row, x, channel, count, sums);
}

// Does as many of `pixels` as fit the registers, and returns how many. `row` is a copy, so that
// the compiler need not read it again after every store.
template <int kPixels = 8>
int64_t ConvolvePixels(const Row row, int64_t x, int64_t pixels) {
  if constexpr (kPixels > 1) {
    if (pixels < kPixels) return ConvolvePixels<kPixels - 1>(row, x, pixels);
  }
  const std::pair<int64_t, int64_t> positions = row.width.PositionsInside(x);
  int64_t channel = 0;
  for (; channel + kLanes <= row.channels; channel += kLanes)
    ConvolveChannels<kPixels, true>(row, x, positions, channel);
  if (channel < row.channels) ConvolveChannels<kPixels, false>(row, x, positions, channel);
  return kPixels;
}

// The usual widths of images are multiples of seven.
constexpr int kRunPixels = 7;

// Returns whether a run from `x` on has windows three wide, with at most one position outside the
// input at each end.
bool SuitsRun(const Row& row, int64_t x) {
  const WindowAxis& width = row.width;
  return width.size == 3 && width.dilation == 1 && width.stride <= 2 &&
         row.channels % kLanes == 0 && x + kRunPixels <= width.output && width.Origin(x) >= -1 &&
         width.Origin(x + kRunPixels - 1) + 2 <= width.input;
}

// Reads each input once, for all the windows that cover it.
template <int kStride>
void ConvolveRun(const Row row, int64_t x) {
  constexpr int kInputs = (kRunPixels - 1) * kStride + 3;
  const int64_t channels = row.channels;
  const int64_t origin = row.width.Origin(x);
  const bool has_first = origin >= 0;
  const bool has_last = origin + kInputs <= row.width.input;
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    Vector sums[kRunPixels];
    Begin(row, channel, kLanes, sums);
    const float* filter = row.filter + channel;
    for (int64_t j = 0; j < row.filter_rows; ++j, filter += 3 * channels) {
      const Vector weights[] = {Read(filter), Read(filter + channels), Read(filter + 2 * channels)};
      const float* input = row.Input(j) + (origin + 1) * channels + channel;
      if (has_first) sums[0] = hn::MulAdd(Read(input - channels), weights[0], sums[0]);
#pragma GCC unroll 16
      for (int i = 1; i < kInputs; ++i, input += channels) {
        if (i == kInputs - 1 && !has_last) break;
        const Vector value = Read(input);
#pragma GCC unroll 3
        for (int k = 0; k < 3; ++k) {
          const int p = (i - k) / kStride;
          if (k <= i && (i - k) % kStride == 0 && p < kRunPixels)
            sums[p] = hn::MulAdd(value, weights[k], sums[p]);
        }
      }
    }
    Finish(row, x, channel, kLanes, sums);
  }
}

}  // namespace

void ConvolveRow(const Window& window, const ImageRows& input, int64_t y, const float* filter,
                 const Epilogue& epilogue, float* out) {
  const auto& [depth, height, width] = window.axes;
  const int64_t room = width.input + width.pad_before - width.span();
  const int64_t inner_end = room < 0 ? 0 : std::min(room / width.stride + 1, width.output);
  const auto [first_j, end_j] = height.PositionsInside(y);
  const Row row{input,
                filter + first_j * width.size * window.channels,
                epilogue.scale,
                epilogue.bias,
                epilogue.residual,
                out,
                end_j - first_j,
                height.Origin(y) + first_j * height.dilation,
                height.dilation,
                window.channels,
                width,
                epilogue.low(),
                epilogue.high()};
  for (int64_t x = 0; x < width.output;) {
    if (SuitsRun(row, x)) {
      if (width.stride == 1) {
        ConvolveRun<1>(row, x);
      } else {
        ConvolveRun<2>(row, x);
      }
      x += kRunPixels;
    } else {
      x += ConvolvePixels(row, x, width.Origin(x) < 0 ? 1 : inner_end - x);
    }
  }
  if (epilogue.needs_second_pass())
    MapFloats(epilogue.activation, out, out, width.output * window.channels);
}

}  // namespace graphtap::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphtap {

HWY_EXPORT(ConvolveRow);

void ConvolveDepthwiseRow(const Window& window, const ImageRows& input, int64_t y,
                          const float* filter, const Epilogue& epilogue, float* out) {
  HWY_DYNAMIC_DISPATCH(ConvolveRow)(window, input, y, filter, epilogue, out);
}

}  // namespace graphtap
#endif
