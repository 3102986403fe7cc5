#pragma once

#include <optional>
#include <vector>

#include "graphtap/base/number.h"
#include "graphtap/proto/tensor.pb.h"

namespace graphtap {

// Whether any of the lists of real numbers or bools has a value, whatever the tensor's dtype.
bool HasListedValues(const proto::TensorProto& tensor);

// PyTorch lists a half or a bfloat16 by the bits of a float32, and a uint8 in `uint32_val`. This
// puts them as TensorFlow has them.
void NormalizeValueLists(proto::TensorProto& tensor);

// Returns the elements of a tensor of real numbers or bools. Returns nothing for another dtype, for
// a malformed tensor, or for one of more than `max_count` elements.
std::optional<std::vector<Number>> TensorNumbers(proto::TensorProto tensor, int64_t max_count);

}  // namespace graphtap
