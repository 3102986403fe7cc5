#pragma once

#include "graphtap/reader/contents.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Loads a tensor from a log. Its shape is only a claim, so one far larger than its record is
// refused.
absl::StatusOr<Tensor> LoadStoredTensor(const TensorInfo& info);

}  // namespace graphtap
