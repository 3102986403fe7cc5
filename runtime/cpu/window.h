// Describes how a convolution or a pooling slides over its input.
#pragma once

#include <array>

#include <absl/functional/function_ref.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

struct WindowAxis {
  int64_t span() const { return (size - 1) * dilation + 1; }

  // Returns where the window of output `out` starts in the input. It is negative in the padding.
  int64_t Origin(int64_t out) const { return out * stride - pad_before; }

  // Returns the range of the window's positions that fall inside the input.
  std::pair<int64_t, int64_t> PositionsInside(int64_t out) const {
    const int64_t origin = Origin(out);
    if (origin >= 0 && origin + span() <= input) return {0, size};
    const auto positions_before = [&](int64_t at) {
      return std::clamp<int64_t>((at - origin + dilation - 1) / dilation, 0, size);
    };
    return {positions_before(0), positions_before(input)};
  }

  int64_t input = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t output = 1;
};

// Tensors have their channels last, and filters are [positions..., channels in a group, outputs].
struct Window {
  std::span<const WindowAxis> used_axes() const { return std::span(axes).last(rank); }
  int64_t output_pixels() const { return batch * axes[0].output * axes[1].output * axes[2].output; }

  bool is_depthwise() const { return groups == channels && groups == output_channels; }
  bool is_pointwise() const {
    return groups == 1 && std::ranges::all_of(axes, [](const WindowAxis& axis) {
             return axis.size == 1 && axis.pad_before == 0 && axis.pad_after == 0;
           });
  }

  // Visits each position of a window that falls inside the input, for a range of output pixels or
  // for all.
  using Visitor =
      absl::FunctionRef<void(int64_t output_pixel, int64_t input_pixel, int64_t position)>;
  void ForEachPosition(int64_t begin, int64_t end, Visitor visit) const;
  void ForEachPosition(Visitor visit) const { ForEachPosition(0, output_pixels(), visit); }

  int rank = 2;
  std::array<WindowAxis, 3> axes;  // Depth, height and width. With rank 2 the first has size 1.
  int64_t batch = 0;
  int64_t channels = 0;
  int64_t output_channels = 0;
  int64_t groups = 1;
};

// The rows of one image: all of them, or the last few in a ring whose length is a power of two.
struct ImageRows {
  const float* At(int64_t y) const { return first + (y & mask) * row_size; }

  const float* first = nullptr;
  int64_t row_size = 0;
  int64_t mask = -1;
};

}  // namespace graphtap
