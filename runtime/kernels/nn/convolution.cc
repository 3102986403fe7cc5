#include "runtime/kernels/nn/convolution.h"

#include "base/status.h"
#include "runtime/cpu/scan.h"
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

bool AreModerate(const Tensor& floats) {
  return AreFloatsWithin(floats.values<float>().data(), floats.size(), kLargestForWinograd);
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

bool Convolution::IsModerate(const Tensor& filter) const {
  if (!packed_.is_constant()) return AreModerate(filter);
  std::call_once(filter_is_scanned_, [&] { filter_is_moderate_ = AreModerate(filter); });
  return filter_is_moderate_;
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
    // Gathered patches have zeros for the padding, of which an infinite weight would make NaN.
    if (SuitsRowPipeline(window) && (window.is_depthwise() || IsModerate(filter))) {
      ASSIGN_OR_RETURN(const RowLayer layer, AsRowLayer(window, filter, epilogue));
      return ConvolveRowByRow({&layer, 1}, from, to, team);
    }
    if (transformed_.is_constant() && SuitsWinograd(window) && IsModerate(filter) &&
        AreModerate(input)) {
      const auto transform = [&] { return TransformFilter(tensors.filter); };
      ASSIGN_OR_RETURN(const PackedMatrices weights, transformed_.Get(transform));
      return ConvolveByWinograd(window, from, weights, epilogue, to, team);
    }
  }
  if (!std::ranges::all_of(window.axes, SuitsOneDnn)) return RunPlain(window, tensors, epilogue);
  return general_.Run(window, from, [&] { return tensors.filter; }, to, epilogue, team);
}

absl::StatusOr<RowLayer> Convolution::AsRowLayer(const Window& window, const Tensor& filter,
                                                 const Epilogue& epilogue) const {
  if (window.is_depthwise()) return RowLayer{window, epilogue, filter.values<float>().data()};
  ASSIGN_OR_RETURN(PackedMatrices packed, Pack(filter));
  return RowLayer{window, epilogue, nullptr, std::move(packed)};
}

absl::StatusOr<PackedMatrices> Convolution::Pack(const Tensor& filter) const {
  return packed_.Get([&] {
    return PackMatrices(filter.values<float>().data(), 1, filter.size() / filter.dim(-1),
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
  // The residual may be in the result's memory, so then the sums need their own.
  Tensor destination = result;
  if (epilogue.residual != nullptr) {
    ASSIGN_OR_RETURN(result, Tensor::Allocate(DType::kFloat, destination.shape()));
  }
  std::ranges::fill(result.mutable_bytes(), 0);
  if (input.size() > 0 && filter.size() > 0 && output.size() > 0) {
    Dispatch(Types<float, double, int64_t>(), result.dtype(), [&]<typename T>() {
      AddProducts(unknown_, window, tensors.input.mutable_values<T>().data(),
                  tensors.filter.mutable_values<T>().data(),
                  tensors.output.mutable_values<T>().data());
    });
  }
  if (unknown_ != Unknown::kOutput || result.dtype() != DType::kFloat) return absl::OkStatus();
  epilogue.ApplyTo(result.mutable_values<float>().data(), result.size() / window.output_channels,
                   window.output_channels, destination.mutable_values<float>().data());
  result = std::move(destination);
  return absl::OkStatus();
}

}  // namespace graphtap
