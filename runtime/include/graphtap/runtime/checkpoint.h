// TensorFlow's checkpoints: PREFIX.index, and the elements in PREFIX.data-NNNNN-of-NNNNN.
#pragma once

#include <map>
#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Makes the directory if need be. The files are synced, and after a crash or a failed call the
// checkpoint has either the old tensors or the new.
absl::Status WriteCheckpoint(const std::string& prefix,
                             const std::map<std::string, Tensor>& tensors);

// Puts partitioned variables together. NOT_FOUND if there is no index, and DATA_LOSS, with the file
// and the tensor, if anything is damaged.
absl::StatusOr<std::map<std::string, Tensor>> ReadCheckpoint(const std::string& prefix);

}  // namespace graphtap
