// TensorFlow's checkpoints: PREFIX.index, and the elements in PREFIX.data-NNNNN-of-NNNNN.
#pragma once

#include <map>
#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Writes a checkpoint, and makes its directory if need be. The files are synced, and after a crash
// or a failed call the checkpoint has either the old tensors or the new.
absl::Status WriteCheckpoint(const std::string& prefix,
                             const std::map<std::string, Tensor>& tensors);

// Reads a checkpoint, and puts partitioned variables together. Fails with NOT_FOUND if there is no
// index, and DATA_LOSS, with the file and the tensor, if anything is damaged.
absl::StatusOr<std::map<std::string, Tensor>> ReadCheckpoint(const std::string& prefix);

}  // namespace graphtap
