#pragma once

#include <span>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Triton's `classification`: the `count` highest scores, each as "VALUE:INDEX" or, if the index has
// a label, "VALUE:INDEX:LABEL". The result has a row for each row of a batch, or else is a vector.
absl::StatusOr<Tensor> TopClasses(const Tensor& scores, bool is_batch, int64_t count,
                                  std::span<const std::string> labels);

}  // namespace graphtap
