// Convolutions that make one row at a time. Where one feeds another, only the few rows that the
// next needs exist, so a large image between them never leaves the cache.
#pragma once

#include "runtime/cpu/gemm.h"
#include "runtime/cpu/window.h"

namespace graphtap {

// From this many channels on, oneDNN's direct convolution beats a product with gathered patches.
inline constexpr int64_t kTooManyChannelsToGather = 8;

// Returns whether the window is two-dimensional, and is depthwise, pointwise, or has few channels
// as a network's first layer does.
bool SuitsRowPipeline(const Window& window);

struct RowLayer {
  Window window;
  Epilogue epilogue;
  const float* depthwise_filter = nullptr;
  PackedMatrices packed_filter;  // A layer that is not depthwise uses this.
};

// Runs the layers. Each layer's input is the output of the one before, and none is empty.
absl::Status ConvolveRowByRow(std::span<const RowLayer> layers, const float* input, float* out,
                              const ThreadGroup& workers);

// The most layers that a call takes.
inline constexpr size_t kMaxRowLayers = 8;

}  // namespace graphtap
