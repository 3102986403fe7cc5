#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/onednn_convolution.h"
#include "runtime/cpu/row_pipeline.h"
#include "runtime/kernels/matrix/packed_weights.h"

namespace graphtap {

// Both are floats, and `scale` has a value for each output channel.
absl::StatusOr<Tensor> ScaledFilter(const Tensor& filter, const Tensor& scale);

// The kernel of a Conv2D of floats, fused or not, whose constant filter is yet to be scaled.
KernelOr CreateScalingConvolution(const Tensor& scale, const KernelSetup& setup);

// One node's convolutions, each by the fastest way for its dtype and window. Thread-safe.
class Convolution {
 public:
  struct Tensors {
    Tensor input;
    Tensor filter;
    Tensor output;
  };

  // With a `scale`, the filter is scaled as it is packed, so the scaled one takes no memory.
  Convolution(Unknown unknown, bool filter_is_constant, Tensor scale = {})
      : unknown_(unknown),
        scale_(std::move(scale)),
        packed_(filter_is_constant),
        transformed_(filter_is_constant),
        general_(unknown, filter_is_constant) {}

  // Fills the unknown tensor. All three have the same dtype: float, double or int64.
  absl::Status Run(const Window& window, Tensors& tensors, const Epilogue& epilogue,
                   int threads) const;

  // For a window that SuitsRowPipeline().
  absl::StatusOr<RowLayer> AsRowLayer(const Window& window, const Tensor& filter,
                                      const Epilogue& epilogue) const;

 private:
  absl::StatusOr<Tensor> Effective(const Tensor& filter) const;
  absl::StatusOr<PackedMatrices> Pack(const Tensor& filter) const;
  absl::Status RunPointwise(const Window& window, Tensors& tensors, const Epilogue& epilogue,
                            const Team& team) const;
  absl::Status RunPlain(const Window& window, Tensors& tensors, const Epilogue& epilogue) const;

  const Unknown unknown_;
  const Tensor scale_;
  const PackedWeights packed_;
  const PackedWeights transformed_;
  const OneDnnConvolution general_;
};

}  // namespace graphtap
