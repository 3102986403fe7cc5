// A convolution or a matrix product on eight-bit integers. Only passes/int8.cc makes these.
//
// No integer stands for NaN. So in a step where a tensor between these ops has one, that tensor is
// handed on as its rounded floats, whatever dtype the plan gives it, and its readers work in
// floats.
#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap {

// A tensor's numbers are its elements times `step`.
struct Int8Scale {
  DType dtype = DType::kFloat;
  float step = 1;
};

struct Int8Layer {
  bool is_convolution = true;
  Int8Scale input;
  Int8Scale output;  // Unless this is floats, the node's post-ops are at most a bias and a Relu.
  Tensor weights;    // The output channels are last.
  std::vector<float> steps;  // Each output channel has a step.
};

// Makes the kernel for a layer. `setup` is the float layer's, with its attributes and post-ops.
KernelOr CreateInt8Layer(const Int8Layer& layer, const KernelSetup& setup);

// Makes a kernel that rounds its first input for such a layer.
KernelOr CreateQuantizer(Int8Scale scale);

}  // namespace graphtap
