#pragma once

#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// How `now` differs from `before`, or "" if by no more than another device's rounding would. NaN
// equals NaN.
std::string DescribeDifference(const Tensor& before, const Tensor& now);

}  // namespace graphtap
