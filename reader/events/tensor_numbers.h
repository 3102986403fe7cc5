#pragma once

#include <optional>
#include <vector>

#include "graphtap/proto/tensor.pb.h"

namespace graphtap {

// The elements of a tensor of real numbers or bools. Nothing for another dtype, for a malformed
// tensor, or for one of more than `max_count` elements.
std::optional<std::vector<double>> TensorNumbers(const proto::TensorProto& tensor,
                                                 int64_t max_count);

}  // namespace graphtap
