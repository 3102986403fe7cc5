// Convolutions that feed each other, as one op, so that cpu/row_pipeline.h can run them together.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/vector_math.h"

namespace graphtap {

// A two-dimensional convolution of floats with their channels last.
struct ChainLink {
  const Node* node = nullptr;  // It must outlive the kernel.
  bool is_depthwise = false;
  Tensor filter;  // Of rank 4, finite, and not empty.
  Tensor scale;   // One for each output channel if there is a bias, or nothing.
  Tensor bias;    // One for each output channel, or nothing.
  FloatMap activation;
};

// The kernel's node is the last link's with the first link's input. Its tail is done in place of
// that link's bias and activation.
KernelOr CreateConvolutionChain(std::span<const ChainLink> links, const KernelSetup& setup);

}  // namespace graphtap
