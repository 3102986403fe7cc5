#pragma once

#include <absl/container/flat_hash_map.h>

#include "graphtap/runtime/kernel.h"

namespace graphtap {
struct Operation;
}

namespace graphtap::gpu {

// Given as RunOptions::trial, this makes a step on a GPU check itself against the CPU, and leave no
// trace: it prints, asserts, writes and dequeues nothing, and uses up no random numbers.
//
// Each op that runs on the GPU runs on the CPU too, from the same inputs. So rounding does not add
// up along the graph, and the first op to disagree is the one at fault. The step fails there.
class Trial {
 public:
  // Returns a kernel that stands in for `kernel` in a trial. `on_cpu` is null unless the op runs on
  // the device.
  static KernelOr Wrap(const Operation& op, const SessionOptions& options,
                       std::unique_ptr<Kernel> kernel, std::shared_ptr<const Kernel> on_cpu);

  int64_t compared() const { return compared_; }

  // Names the first tensor that differs by more than rounding, if there is one.
  const std::string& difference() const { return difference_; }

 private:
  class Wrapper;

  absl::flat_hash_map<const Node*, int> visits_;
  int64_t compared_ = 0;
  std::string difference_;
};

// Returns numbers that most models accept: floats from 0 to 1, ones for integers, and empty
// strings.
absl::StatusOr<Tensor> MakeUpTensor(DType dtype, const Shape& shape);

}  // namespace graphtap::gpu
