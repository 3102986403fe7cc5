#pragma once

#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap::gpu {

// Says how far a finite number may be from the CPU's: `relative` times its size, plus `absolute`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;

  // If set, the elements where the CPU has NaN or an infinity are ignored. Otherwise they must be
  // equal.
  bool ignores_overflow = false;
};

// Describes how two copies of a tensor differ, or returns "" if they agree. Both must be on the
// host, and of a dtype that fits a device.
absl::StatusOr<std::string> DescribeMismatch(const Tensor& on_cpu, const Tensor& on_gpu,
                                             const Tolerance& tolerance);

}  // namespace graphtap::gpu
