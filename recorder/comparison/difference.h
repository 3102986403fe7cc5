#pragma once

#include <optional>
#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// An element's error is its distance from the reference. Its relative error is that over the
// reference's magnitude plus a tenth of the tensor's largest, because a sum that nearly cancels is
// small but still has the rounding errors of its large terms.
struct Tolerance {
  static constexpr double kFor16Bits = 0.02;

  // By default it is what another device's rounding could explain: 1e-4, or 0.02 for 16 bits.
  std::optional<double> relative;
  double absolute = 0;
};

// How a tensor differs from its reference. NaN equals NaN, and all but floats must be equal.
struct TensorDifference {
  static TensorDifference Of(const Tensor& before, const Tensor& now, const Tolerance& tolerance);

  bool differs() const { return !is_comparable || differing_elements > 0; }

  bool is_comparable = true;  // The shapes are the same, and the dtypes are alike.
  int64_t differing_elements = 0;
  bool has_new_nonfinite = false;

  // These are of the worst element that is finite in both.
  double error = 0;
  double relative_error = 0;

  // For floats whose last axis may be classes.
  int64_t rows = 0;
  int64_t changed_top_classes = 0;
};

// Describes how `now` differs from `before`, with statistics of both. Returns "" if it does not.
std::string DescribeDifference(const Tensor& before, const Tensor& now,
                               const Tolerance& tolerance = {});

}  // namespace graphtap
