#include "runtime/kernels/onnx/blend.h"

#include <cmath>

#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {

PixelBlender::PixelBlender(const Tensor* input, Tensor* output)
    : input_(input),
      output_(output),
      input_plane_(Product(input->shape(), 2)),
      output_plane_(Product(output->shape(), 2)) {}

absl::StatusOr<PixelBlender> PixelBlender::Create(KernelContext& context, int64_t count,
                                                  const Shape& extent) {
  const Tensor& input = context.input(0);
  if (!IsOneOf(Types<float, double>(), input.dtype())) return NoKernelFor(input.dtype());
  ASSIGN_OR_RETURN(Tensor* const output,
                   context.AllocateOutput(0, Joined({count, input.dim(1)}, extent)));
  if (output->size() > 0 && input.size() == 0)
    return InvalidArgument("the image ", ShapeText(input.shape()), " is empty");
  return PixelBlender(&input, output);
}

void PixelBlender::Blend(int64_t from_image, std::span<const WeightedPixel> pixels,
                         bool takes_largest, int64_t to_image, int64_t to_place) const {
  const int64_t channels = input_->dim(1);
  Dispatch(Types<float, double>(), input_->dtype(), [&]<typename T>() {
    const T* in = input_->values<T>().data() + from_image * channels * input_plane_;
    T* const out =
        output_->mutable_values<T>().data() + to_image * channels * output_plane_ + to_place;
    for (int64_t channel = 0; channel < channels; ++channel, in += input_plane_) {
      double result = takes_largest && !pixels.empty() ? -HUGE_VAL : 0;
      for (const auto& [place, weight] : pixels) {
        const double term = weight == 0 ? 0 : weight * in[place];
        if (!takes_largest) {
          result += term;
        } else if (term > result || std::isnan(term)) {
          result = term;
        }
      }
      out[channel * output_plane_] = static_cast<T>(result);
    }
  });
}

}  // namespace graphtap
