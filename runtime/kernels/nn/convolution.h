#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/onednn_convolution.h"
#include "runtime/cpu/row_pipeline.h"
#include "runtime/kernels/matrix/packed_weights.h"

namespace graphtap {

// One node's convolutions, each by the fastest way for its dtype and window. Thread-safe.
class Convolution {
 public:
  struct Tensors {
    Tensor input;
    Tensor filter;
    Tensor output;
  };

  Convolution(Unknown unknown, bool filter_is_constant)
      : unknown_(unknown),
        packed_(filter_is_constant),
        transformed_(filter_is_constant),
        general_(unknown, filter_is_constant) {}

  // Fills the unknown tensor. All three have the same dtype: float, double or int64.
  absl::Status Run(const Window& window, Tensors& tensors, const Epilogue& epilogue,
                   int threads) const;

  // For a window that SuitsRowPipeline(), and a finite filter.
  absl::StatusOr<RowLayer> AsRowLayer(const Window& window, const Tensor& filter,
                                      const Epilogue& epilogue) const;

 private:
  bool IsModerate(const Tensor& filter) const;
  absl::StatusOr<PackedMatrices> Pack(const Tensor& filter) const;
  absl::Status RunPointwise(const Window& window, Tensors& tensors, const Epilogue& epilogue,
                            const Team& team) const;
  absl::Status RunPlain(const Window& window, Tensors& tensors, const Epilogue& epilogue) const;

  const Unknown unknown_;
  const PackedWeights packed_;
  const PackedWeights transformed_;
  const OneDnnConvolution general_;
  mutable std::once_flag filter_is_scanned_;
  mutable bool filter_is_moderate_ = false;
};

}  // namespace graphtap
