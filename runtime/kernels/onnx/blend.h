// Makes one output pixel from some of an image's pixels, in every channel.
#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap {

struct WeightedPixel {
  int64_t place;  // This is its place in one channel's plane.
  double weight;
};

class PixelBlender {
 public:
  // Allocates output 0. Input 0 is [images, channels, ...], and the output is [count, channels,
  // extent...].
  static absl::StatusOr<PixelBlender> Create(KernelContext& context, int64_t count,
                                             const Shape& extent);

  // Sets a pixel of an output image to the sum, or the largest, of the weighted pixels of an input
  // image. With no pixels, it is zero.
  void Blend(int64_t from_image, std::span<const WeightedPixel> pixels, bool takes_largest,
             int64_t to_image, int64_t to_place) const;

  bool has_work() const { return output_->size() > 0; }

 private:
  PixelBlender(const Tensor* input, Tensor* output);

  const Tensor* input_;
  Tensor* output_;
  int64_t input_plane_;
  int64_t output_plane_;
};

}  // namespace graphtap
