// What layer, instance and group norms share.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/kernels/math/formula.h"

namespace graphtap {

struct Standardizer {
  // For any shapes and dtype.
  Formula Over(const Tensor& x, const Shape& axes) const;

  // Standardizes each image of input 0, which is of floats with its channels last and is not empty,
  // in as many groups of channels as `scale` and `offset` have elements. Sets output 0.
  absl::Status InGroups(KernelContext& context) const;

  const Tensor& scale;
  const Tensor& offset;
  float epsilon = 0;
};

}  // namespace graphtap
