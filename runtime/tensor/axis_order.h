// Lists with an entry for each axis of a tensor, such as its shape or a transpose's order.
#pragma once

#include <numeric>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

inline Shape AllAxes(size_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// Returns whether `order` has each of that many axes once.
inline bool IsAxisOrder(std::span<const int64_t> order, size_t rank) {
  return std::ranges::is_permutation(order, AllAxes(rank));
}

// These move the entry for an image's channels.
inline Shape WithChannelsFirst(Shape list) {
  std::rotate(list.begin() + 1, list.end() - 1, list.end());
  return list;
}

inline Shape WithChannelsLast(Shape list) {
  std::rotate(list.begin() + 1, list.begin() + 2, list.end());
  return list;
}

}  // namespace graphtap
