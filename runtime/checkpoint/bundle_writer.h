#pragma once

#include "graphtap/base/file_system.h"
#include "runtime/checkpoint/slice.h"

namespace graphtap {

struct SavedTensor {
  std::string name;
  Tensor tensor;
  // This says where the tensor lies, if it is part of a larger variable.
  std::optional<Slice> slice;
};

// Writes a checkpoint of one shard, as WriteCheckpoint describes.
absl::Status WriteBundle(FileSystem& files, const std::string& prefix,
                         std::span<const SavedTensor> tensors);

// Moves the shards of several checkpoints under one index. If it fails or is cut short, `prefix`
// still has its old checkpoint or the whole new one.
absl::Status MergeBundles(FileSystem& files, std::span<const std::string> sources,
                          const std::string& prefix);

}  // namespace graphtap
