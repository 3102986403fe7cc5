#pragma once

#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Describes how `now` differs from `before`. Returns "" if another device's rounding could explain
// the difference. NaN equals NaN.
std::string DescribeDifference(const Tensor& before, const Tensor& now);

}  // namespace graphtap
