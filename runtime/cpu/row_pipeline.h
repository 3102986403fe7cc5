// Convolutions that make one row at a time. Where one feeds another, only the few rows that the
// next needs exist, so a large image between them never leaves the cache.
#pragma once

#include "runtime/cpu/gemm.h"
#include "runtime/cpu/window.h"

namespace graphtap {

// From this many on, oneDNN's direct convolution beats a product with gathered patches.
inline constexpr int64_t kTooManyChannelsToGather = 8;

// Two-dimensional, and depthwise, pointwise, or of few channels as a network's first layer is.
bool SuitsRowPipeline(const Window& window);

struct RowLayer {
  Window window;
  Epilogue epilogue;
  const float* depthwise_filter = nullptr;
  PackedMatrices packed_filter;  // For the others.
};

// Each layer's input is the output of the one before, and none is empty.
absl::Status ConvolveRowByRow(std::span<const RowLayer> layers, const float* input, float* out,
                              const ThreadGroup& workers);

// The most layers that a call takes.
inline constexpr size_t kMaxRowLayers = 8;

}  // namespace graphtap
