#pragma once

#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap::gpu {

// How far a finite number may be from the CPU's: `relative` times its size, plus `absolute`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;

  // Passes over the elements where the CPU has NaN or an infinity. Otherwise those must be equal.
  bool ignores_overflow = false;
};

// How two copies of a tensor differ, both on the host and of a dtype that fits a device. Empty if
// they agree.
absl::StatusOr<std::string> DescribeMismatch(const Tensor& on_cpu, const Tensor& on_gpu,
                                             const Tolerance& tolerance);

}  // namespace graphtap::gpu
