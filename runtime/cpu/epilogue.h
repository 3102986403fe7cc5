#pragma once

#include <cmath>

#include "runtime/cpu/vector_math.h"

namespace graphtap {

// Says what a product or a convolution does to its results while they are still at hand: it scales
// them, adds the bias and the residual, and applies the activation.
struct Epilogue {
  // Relu and Relu6 are a clamp, which is done in registers. Any other is a second pass.
  float low() const { return is_clamp() ? 0 : -HUGE_VALF; }
  float high() const { return activation.kind == FloatMap::kRelu6 ? 6 : HUGE_VALF; }
  bool is_clamp() const {
    return activation.kind == FloatMap::kRelu || activation.kind == FloatMap::kRelu6;
  }
  bool needs_second_pass() const { return activation.kind != FloatMap::kNone && !is_clamp(); }

  // Returns the epilogue for the results from `offset` on, which must begin a row.
  Epilogue From(int64_t offset) const {
    return {bias, residual == nullptr ? nullptr : residual + offset, activation, scale};
  }

  // Applies the whole epilogue to rows that were summed without it. `out` may be `sums` or the
  // residual, but those two must differ.
  void ApplyTo(float* sums, int64_t rows, int64_t columns, float* out) const {
    for (int64_t at = 0; at < rows * columns; at += columns) {
      float* const row = sums + at;
      if (scale != nullptr) CombineFloats(FloatOp::kMultiply, row, 1, scale, 1, row, columns);
      if (bias != nullptr) CombineFloats(FloatOp::kAdd, row, 1, bias, 1, row, columns);
      if (residual != nullptr) CombineFloats(FloatOp::kAdd, row, 1, residual + at, 1, row, columns);
      MapFloats(activation, row, out + at, columns);
    }
  }

  const float* bias = nullptr;      // It has a value for each column or channel.
  const float* residual = nullptr;  // It has the results' shape, and may be in their memory.
  FloatMap activation;
  const float* scale = nullptr;  // It is laid out as the bias is, and needs a bias too.
};

}  // namespace graphtap
