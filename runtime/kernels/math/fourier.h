#pragma once

#include "graphtap/runtime/kernel.h"

namespace graphtap {

inline constexpr int64_t kMaxFftLength = 1 << 24;

struct FourierKind {
  bool is_inverse = false;
  bool is_real = false;  // The spectrum of a real signal is given or kept only up to its middle.
};

// Transforms a tensor of complex128 along one axis. What lies past `length` there is ignored.
absl::StatusOr<Tensor> FourierAlong(const KernelContext& context, const Tensor& x, int axis,
                                    int64_t length, FourierKind kind);

}  // namespace graphtap
