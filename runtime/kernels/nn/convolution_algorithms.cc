#include "runtime/kernels/nn/convolution_algorithms.h"

#include "base/status.h"
#include "runtime/cpu/scan.h"
#include "runtime/cpu/winograd.h"
#include "runtime/kernels/scalar_math.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

bool AreBounded(const Tensor& floats) {
  return AreFloatsWithin(floats.values<float>().data(), floats.size(), kLargestForWinograd);
}

bool IsForwardOnFloats(const ConvolutionTask& task) {
  return task.unknown == Unknown::kOutput && task.has_floats();
}

// A filter of one pixel makes the convolution a matrix product, with a row for each output pixel.
struct PointwiseAlgorithm {
  static bool Supports(const ConvolutionTask& task) {
    return IsForwardOnFloats(task) && task.window.is_pointwise();
  }

  static absl::StatusOr<PackedMatrices> Prepare(const ConvolutionTask& task) {
    return task.cache.AsMatrix(task.tensors.filter);
  }

  static absl::Status Run(const ConvolutionTask& task, const PackedMatrices& weights,
                          const ThreadGroup& workers) {
    const Window& window = task.window;
    Tensor pixels = task.tensors.input;
    const bool skips_pixels = window.output_pixels() * window.channels != pixels.size();
    if (skips_pixels) {
      View view = RowMajor(pixels.shape());
      Shape shape = pixels.shape();
      for (int i = 0; i < window.rank; ++i) {
        shape[i + 1] = window.used_axes()[i].output;
        view.strides[i + 1] *= shape[i + 1] > 1 ? window.used_axes()[i].stride : 1;
      }
      ASSIGN_OR_RETURN(pixels, Extracted(pixels, view, shape));
    }
    MultiplyPacked(pixels.values<float>().data(), window.output_pixels(), weights.matrix(0),
                   task.epilogue, task.tensors.output.mutable_values<float>().data(), workers);
    return absl::OkStatus();
  }
};

// Depthwise filters, and images with few channels, are convolved a row at a time.
struct RowByRowAlgorithm {
  static bool Supports(const ConvolutionTask& task) {
    if (!IsForwardOnFloats(task) || !SuitsRowPipeline(task.window)) return false;
    // Gathered patches have zeros for the padding, of which an infinite weight would make NaN.
    return task.window.is_depthwise() || task.cache.IsBounded(task.tensors.filter);
  }

  static absl::StatusOr<PackedMatrices> Prepare(const ConvolutionTask& task) {
    if (task.window.is_depthwise()) return PackedMatrices();
    return task.cache.AsMatrix(task.tensors.filter);
  }

  static absl::Status Run(const ConvolutionTask& task, const PackedMatrices& weights,
                          const ThreadGroup& workers) {
    auto& [input, filter, output] = task.tensors;
    RowLayer layer{task.window, task.epilogue, nullptr, weights};
    if (task.window.is_depthwise()) layer.depthwise_filter = filter.values<float>().data();
    return ConvolveRowByRow({&layer, 1}, input.values<float>().data(),
                            output.mutable_values<float>().data(), workers);
  }
};

// Winograd's transform pays only for a constant filter, which is transformed once.
struct WinogradAlgorithm {
  static bool Supports(const ConvolutionTask& task) {
    return IsForwardOnFloats(task) && task.cache.is_constant() && SuitsWinograd(task.window) &&
           task.cache.IsBounded(task.tensors.filter) && AreBounded(task.tensors.input);
  }

  static absl::StatusOr<PackedMatrices> Prepare(const ConvolutionTask& task) {
    return task.cache.ForWinograd(task.tensors.filter);
  }

  static absl::Status Run(const ConvolutionTask& task, const PackedMatrices& weights,
                          const ThreadGroup& workers) {
    return ConvolveByWinograd(task.window, task.tensors.input.values<float>().data(), weights,
                              task.epilogue, task.tensors.output.mutable_values<float>().data(),
                              workers);
  }
};

// oneDNN does nearly any window, and the gradients too.
struct OneDnnAlgorithm {
  static bool Supports(const ConvolutionTask& task) {
    if (!task.has_floats() || !std::ranges::all_of(task.window.axes, SupportsAxis)) return false;
    // Some of oneDNN's code multiplies the padding by the weights, and an infinite one would make
    // NaN of it. Which code it picks depends on the CPU.
    const auto is_padded = [](const WindowAxis& axis) {
      return axis.pad_before > 0 || axis.pad_after > 0;
    };
    return task.unknown != Unknown::kOutput || std::ranges::none_of(task.window.axes, is_padded) ||
           task.cache.IsBounded(task.tensors.filter);
  }

  // The order in which oneDNN wants the filter depends on the code that it makes for the input's
  // shape, so OneDnnConvolution packs the filter itself.
  static absl::StatusOr<PackedMatrices> Prepare(const ConvolutionTask& /*task*/) {
    return PackedMatrices();
  }

  static absl::Status Run(const ConvolutionTask& task, const PackedMatrices& /*weights*/,
                          const ThreadGroup& workers) {
    const auto get_filter = [&] { return task.tensors.filter; };
    return task.cache.onednn().Run(task.window, task.tensors.input.data(), get_filter,
                                   task.tensors.output.data(), task.epilogue, workers);
  }

  // oneDNN counts in int, and its fast code needs each window to reach the input.
  static bool SupportsAxis(const WindowAxis& axis) {
    constexpr int64_t kMaxFigure = 1 << 20;
    return std::max(axis.pad_before, axis.pad_after) < axis.span() &&
           axis.span() <= axis.input + axis.pad_before + axis.pad_after &&
           (axis.dilation == 1 || axis.dilation <= axis.input) && axis.span() < kMaxFigure &&
           axis.stride < kMaxFigure;
  }
};

// Follows the definition, on one thread.
struct ReferenceAlgorithm {
  static bool Supports(const ConvolutionTask& /*task*/) { return true; }

  static absl::StatusOr<PackedMatrices> Prepare(const ConvolutionTask& /*task*/) {
    return PackedMatrices();
  }

  static absl::Status Run(const ConvolutionTask& task, const PackedMatrices& /*weights*/,
                          const ThreadGroup& /*workers*/) {
    ConvolutionTensors& tensors = task.tensors;
    Tensor& result = UnknownTensor(task);
    if (result.size() == 0) return absl::OkStatus();
    // The residual may be in the result's memory, so then the sums need their own.
    Tensor destination = result;
    if (task.epilogue.residual != nullptr) {
      ASSIGN_OR_RETURN(result, Tensor::Allocate(DType::kFloat, destination.shape()));
    }
    std::ranges::fill(result.mutable_bytes(), 0);
    if (tensors.input.size() > 0 && tensors.filter.size() > 0 && tensors.output.size() > 0) {
      Dispatch(Types<float, double, int64_t>(), result.dtype(), [&]<typename T>() {
        AddProducts(task.unknown, task.window, tensors.input.mutable_values<T>().data(),
                    tensors.filter.mutable_values<T>().data(),
                    tensors.output.mutable_values<T>().data());
      });
    }
    if (task.unknown != Unknown::kOutput || result.dtype() != DType::kFloat)
      return absl::OkStatus();
    const int64_t channels = task.window.output_channels;
    task.epilogue.ApplyTo(result.mutable_values<float>().data(), result.size() / channels, channels,
                          destination.mutable_values<float>().data());
    result = std::move(destination);
    return absl::OkStatus();
  }

  static Tensor& UnknownTensor(const ConvolutionTask& task) {
    if (task.unknown == Unknown::kInput) return task.tensors.input;
    if (task.unknown == Unknown::kFilter) return task.tensors.filter;
    return task.tensors.output;
  }

  // Each input channel meets each output channel of its group through one weight.
  template <typename T>
  static void AddProducts(Unknown unknown, const Window& window, T* input, T* filter, T* output) {
    const int64_t ins = window.channels / window.groups;
    const int64_t outs = window.output_channels / window.groups;
    window.ForEachPosition([&](int64_t output_pixel, int64_t input_pixel, int64_t position) {
      for (int64_t channel = 0; channel < window.channels; ++channel) {
        T& x = input[input_pixel * window.channels + channel];
        T* const w = &filter[(position * ins + channel % ins) * window.output_channels +
                             channel / ins * outs];
        T* const y = &output[output_pixel * window.output_channels + channel / ins * outs];
        for (int64_t o = 0; o < outs; ++o) {
          if (unknown == Unknown::kOutput) y[o] = Add()(y[o], Multiply()(x, w[o]));
          if (unknown == Unknown::kInput) x = Add()(x, Multiply()(y[o], w[o]));
          if (unknown == Unknown::kFilter) w[o] = Add()(w[o], Multiply()(x, y[o]));
        }
      }
    });
  }
};

template <typename Algorithm>
constexpr ConvolutionAlgorithm kEntryFor = {Algorithm::Supports, Algorithm::Prepare,
                                            Algorithm::Run};

}  // namespace

std::span<const ConvolutionAlgorithm> ConvolutionAlgorithms() {
  static constexpr std::array kAlgorithms = {
      kEntryFor<PointwiseAlgorithm>, kEntryFor<RowByRowAlgorithm>, kEntryFor<WinogradAlgorithm>,
      kEntryFor<OneDnnAlgorithm>, kEntryFor<ReferenceAlgorithm>};
  return kAlgorithms;
}

bool FilterCache::IsBounded(const Tensor& filter) const {
  if (!is_constant()) return AreBounded(filter);
  std::call_once(is_scanned_, [&] { is_bounded_ = AreBounded(filter); });
  return is_bounded_;
}

absl::StatusOr<PackedMatrices> FilterCache::AsMatrix(const Tensor& filter) const {
  return as_matrix_.Get([&] {
    return PackMatrices(filter.values<float>().data(), 1, filter.size() / filter.dim(-1),
                        filter.dim(-1), /*is_transposed=*/false);
  });
}

absl::StatusOr<PackedMatrices> FilterCache::ForWinograd(const Tensor& filter) const {
  return for_winograd_.Get([&] { return TransformFilter(filter); });
}

}  // namespace graphtap
