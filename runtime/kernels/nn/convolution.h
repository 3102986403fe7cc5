#pragma once

#include "runtime/kernels/nn/convolution_algorithms.h"

namespace graphtap {

// Computes one node's convolutions, each with the first algorithm that supports it. Thread-safe.
class Convolution {
 public:
  Convolution(Unknown unknown, bool filter_is_constant)
      : unknown_(unknown), cache_(unknown, filter_is_constant) {}

  // Fills the unknown tensor.
  absl::Status Run(const Window& window, ConvolutionTensors& tensors, const Epilogue& epilogue,
                   int threads) const;

  // Returns the convolution as one layer of a row pipeline. The window must pass
  // SuitsRowPipeline(), and the filter must be finite.
  absl::StatusOr<RowLayer> AsRowLayer(const Window& window, const Tensor& filter,
                                      const Epilogue& epilogue) const;

 private:
  const Unknown unknown_;
  const FilterCache cache_;
};

}  // namespace graphtap
