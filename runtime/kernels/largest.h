#pragma once

#include <cmath>
#include <limits>

#include "runtime/tensor/types.h"

namespace graphtap {

// Returns the largest finite value of a real type.
template <typename T>
T Largest() {
  if constexpr (kIsShortFloat<T>) {
    T largest(INFINITY);
    --largest.bits;
    return largest;
  } else {
    return std::numeric_limits<T>::max();
  }
}

}  // namespace graphtap
