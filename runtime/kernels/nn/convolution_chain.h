// Convolutions that feed each other, as one op, so that cpu/row_pipeline.h can run them together.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/vector_math.h"

namespace graphtap {

// A two-dimensional convolution of floats with their channels last.
struct ChainLink {
  const Node* node = nullptr;  // It must outlive the kernel.
  bool is_depthwise = false;
  Tensor filter;  // The filter has rank 4, is finite, and is not empty.
  Tensor scale;   // If there is a bias, this may have a factor for each output channel.
  Tensor bias;    // This has a value for each output channel, or holds nothing.
  FloatMap activation;
};

// Makes the kernel for a chain. Its node is the last link's, with the first link's input. That
// node's post-ops are done in place of the last link's bias and activation.
KernelOr CreateConvolutionChain(std::span<const ChainLink> links, const KernelSetup& setup);

}  // namespace graphtap
