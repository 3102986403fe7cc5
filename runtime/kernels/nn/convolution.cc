#include "runtime/kernels/nn/convolution.h"

#include "base/status.h"
#include "runtime/cpu/winograd.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// oneDNN counts in int, and its fast code needs each window to reach the input.
bool SuitsOneDnn(const WindowAxis& axis) {
  constexpr int64_t kMaxFigure = 1 << 20;
  return std::max(axis.pad_before, axis.pad_after) < axis.span() &&
         axis.span() <= axis.input + axis.pad_before + axis.pad_after &&
         (axis.dilation == 1 || axis.dilation <= axis.input) && axis.span() < kMaxFigure &&
         axis.stride < kMaxFigure;
}

// By the definition: each input channel meets each output channel of its group through one weight.
template <typename T>
void AddProducts(Unknown unknown, const Window& window, T* input, T* filter, T* output) {
  const int64_t ins = window.channels / window.groups;
  const int64_t outs = window.output_channels / window.groups;
  window.ForEachTap([&](int64_t output_pixel, int64_t input_pixel, int64_t tap) {
    for (int64_t channel = 0; channel < window.channels; ++channel) {
      T& x = input[input_pixel * window.channels + channel];
      T* const w =
          &filter[(tap * ins + channel % ins) * window.output_channels + channel / ins * outs];
      T* const y = &output[output_pixel * window.output_channels + channel / ins * outs];
      for (int64_t o = 0; o < outs; ++o) {
        if (unknown == Unknown::kOutput) y[o] = Add()(y[o], Multiply()(x, w[o]));
        if (unknown == Unknown::kInput) x = Add()(x, Multiply()(y[o], w[o]));
        if (unknown == Unknown::kFilter) w[o] = Add()(w[o], Multiply()(x, y[o]));
      }
    }
  });
}

}  // namespace

absl::StatusOr<Tensor> ScaledFilter(const Tensor& filter, const Tensor& scale) {
  ASSIGN_OR_RETURN(Tensor scaled, Tensor::Allocate(DType::kFloat, filter.shape()));
  for (int64_t at = 0; at < filter.size(); at += scale.size()) {
    CombineFloats(FloatOp::kMultiply, &filter.values<float>()[at], 1, scale.values<float>().data(),
                  1, &scaled.mutable_values<float>()[at], scale.size());
  }
  return scaled;
}

absl::StatusOr<Tensor> Convolution::Effective(const Tensor& filter) const {
  return scale_.has_value() ? ScaledFilter(filter, scale_) : filter;
}

absl::Status Convolution::Run(const Window& window, Tensors& tensors, const Epilogue& epilogue,
                              int threads) const {
  auto& [input, filter, output] = tensors;
  if (input.dtype() != DType::kFloat || input.size() == 0 || filter.size() == 0 ||
      output.size() == 0) {
    return RunPlain(window, tensors, epilogue);
  }
  const Team team(threads, ProductWork(window.output_pixels(), filter.size(), 1));
  const float* const from = input.values<float>().data();
  float* const to = output.mutable_values<float>().data();
  if (unknown_ == Unknown::kOutput) {
    if (window.is_pointwise()) return RunPointwise(window, tensors, epilogue, team);
    if (SuitsRowPipeline(window)) {
      ASSIGN_OR_RETURN(const RowLayer layer, AsRowLayer(window, filter, epilogue));
      return ConvolveRowByRow({&layer, 1}, from, to, team);
    }
    if (transformed_.is_constant() && SuitsWinograd(window)) {
      const auto transform = [&]() -> absl::StatusOr<PackedMatrices> {
        ASSIGN_OR_RETURN(const Tensor effective, Effective(tensors.filter));
        return TransformFilter(effective);
      };
      ASSIGN_OR_RETURN(const PackedMatrices weights, transformed_.Get(transform));
      return ConvolveByWinograd(window, from, weights, epilogue, to, team);
    }
  }
  if (!std::ranges::all_of(window.axes, SuitsOneDnn)) return RunPlain(window, tensors, epilogue);
  return general_.Run(window, from, [&] { return Effective(tensors.filter); }, to, epilogue, team);
}

absl::StatusOr<RowLayer> Convolution::AsRowLayer(const Window& window, const Tensor& filter,
                                                 const Epilogue& epilogue) const {
  if (window.is_depthwise()) return RowLayer{window, epilogue, filter.values<float>().data()};
  ASSIGN_OR_RETURN(PackedMatrices packed, Pack(filter));
  return RowLayer{window, epilogue, nullptr, std::move(packed)};
}

absl::StatusOr<PackedMatrices> Convolution::Pack(const Tensor& filter) const {
  return packed_.Get([&]() -> absl::StatusOr<PackedMatrices> {
    ASSIGN_OR_RETURN(const Tensor effective, Effective(filter));
    return PackMatrices(effective.values<float>().data(), 1, filter.size() / filter.dim(-1),
                        filter.dim(-1), /*is_transposed=*/false);
  });
}

absl::Status Convolution::RunPointwise(const Window& window, Tensors& tensors,
                                       const Epilogue& epilogue, const Team& team) const {
  Tensor pixels = tensors.input;
  if (window.output_pixels() * window.channels != pixels.size()) {
    View view = RowMajor(pixels.shape());
    Shape shape = pixels.shape();
    for (int i = 0; i < window.rank; ++i) {
      shape[i + 1] = window.used_axes()[i].output;
      view.strides[i + 1] *= shape[i + 1] > 1 ? window.used_axes()[i].stride : 1;
    }
    ASSIGN_OR_RETURN(pixels, Extracted(pixels, view, shape));
  }
  ASSIGN_OR_RETURN(const PackedMatrices packed, Pack(tensors.filter));
  MultiplyPacked(pixels.values<float>().data(), window.output_pixels(), packed.matrix(0), epilogue,
                 tensors.output.mutable_values<float>().data(), team);
  return absl::OkStatus();
}

absl::Status Convolution::RunPlain(const Window& window, Tensors& tensors,
                                   const Epilogue& epilogue) const {
  auto& [input, filter, output] = tensors;
  Tensor& result = unknown_ == Unknown::kInput    ? input
                   : unknown_ == Unknown::kFilter ? filter
                                                  : output;
  if (result.size() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(filter, Effective(filter));
  if (epilogue.residual == nullptr) {
    std::ranges::fill(result.mutable_bytes(), 0);
  } else {
    MapFloats({}, epilogue.residual, result.mutable_values<float>().data(), result.size());
  }
  if (input.size() > 0 && filter.size() > 0 && output.size() > 0) {
    Dispatch(Types<float, double, int64_t>(), result.dtype(), [&]<typename T>() {
      AddProducts(unknown_, window, tensors.input.mutable_values<T>().data(),
                  tensors.filter.mutable_values<T>().data(),
                  tensors.output.mutable_values<T>().data());
    });
  }
  if (unknown_ != Unknown::kOutput || result.dtype() != DType::kFloat) return absl::OkStatus();
  float* const values = result.mutable_values<float>().data();
  for (int64_t at = 0; epilogue.bias != nullptr && at < result.size();
       at += window.output_channels) {
    CombineFloats(FloatOp::kAdd, values + at, 1, epilogue.bias, 1, values + at,
                  window.output_channels);
  }
  MapFloats(epilogue.activation, values, values, result.size());
  return absl::OkStatus();
}

}  // namespace graphtap
