#pragma once

#include <array>

#include <absl/functional/function_ref.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Returns row-major strides in elements, aligned to the last `rank` dimensions. Where `shape` has
// size 1 or no dimension the stride is 0, so that it broadcasts.
Shape BroadcastStrides(const Shape& shape, size_t rank);

// A stretch of the walk along which every index moves evenly.
struct Stretch {
  int64_t position = 0;  // This is the stretch's first element, in row-major order.
  int64_t length = 0;
  std::array<int64_t, 2> offsets{};
  std::array<int64_t, 2> strides{};
};

// Walks `shape` in row-major order, in stretches as long as possible, and tracks the offsets into
// two arrays that have the given strides. Broadcasts, reductions and transposes all share it, so
// only their innermost loops are compiled for each dtype.
void WalkStrided(const Shape& shape, const Shape& first_strides, const Shape& second_strides,
                 absl::FunctionRef<void(const Stretch&)> visit);

}  // namespace graphtap
