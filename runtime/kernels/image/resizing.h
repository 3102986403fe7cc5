// Holds what every op that resizes a batch of images checks and works out first.
#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap {

// Says which points of the old and the new image coincide.
enum class Anchor : uint8_t { kOrigin, kCorners, kEdges };

// The height or the width.
struct Extent {
  // Returns how many old pixels there are for each new one.
  float scale(Anchor anchor) const {
    const int64_t end = anchor == Anchor::kCorners && from > 1 && to > 1 ? 1 : 0;
    return static_cast<float>(from - end) / static_cast<float>(to - end);
  }

  // Returns where the centre of a new pixel lies, if the old centres are whole numbers.
  float Source(int64_t pixel, Anchor anchor) const {
    const float shift = anchor == Anchor::kEdges ? 0.5F : 0.0F;
    return (static_cast<float>(pixel) + shift) * scale(anchor) - shift;
  }

  // Returns the old pixel that is nearest to a whole number.
  int64_t Clamp(float pixel) const { return std::clamp(static_cast<int64_t>(pixel), {}, from - 1); }

  int64_t from;
  int64_t to;
};

struct Resizing {
  // `images` is [batch, height, width, channels] of real numbers, and `size` has two elements.
  static absl::StatusOr<Resizing> Read(const Tensor& images, const Tensor& size);

  Extent height;
  Extent width;
  Shape shape;  // This is the shape of the result.
};

// Returns the factory for an op whose first inputs are images and a size, and that has
// `align_corners`.
KernelFactory ResizeKernel(absl::StatusOr<Tensor> (*resize)(const Tensor&, const Resizing&,
                                                            Anchor));

}  // namespace graphtap
