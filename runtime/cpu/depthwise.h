#pragma once

#include "runtime/cpu/epilogue.h"
#include "runtime/cpu/window.h"

namespace graphtap {

// Computes row `y` of a two-dimensional convolution in which each channel has one filter of its
// own.
void ConvolveDepthwiseRow(const Window& window, const ImageRows& input, int64_t y,
                          const float* filter, const Epilogue& epilogue, float* out);

}  // namespace graphtap
