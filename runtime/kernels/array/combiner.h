// Merges rows into a tensor, as scatters and segment reductions do.
#pragma once

#include "runtime/kernels/binary.h"

namespace graphtap {

enum class Combine : uint8_t { kAssign, kAdd, kSubtract, kMultiply, kMin, kMax, kDivide };

class Combiner {
 public:
  // Fails if the dtype lacks that operation. Callers check that no integer divisor is zero.
  static absl::StatusOr<Combiner> Create(Combine how, DType dtype);

  // Merges row `from_row` of `from` into row `to_row` of `to`. Each has `width` elements.
  void operator()(const Tensor& from, int64_t from_row, Tensor& to, int64_t to_row,
                  int64_t width) const;

 private:
  explicit Combiner(BinaryLoop loop) : loop_(loop) {}

  BinaryLoop loop_;  // This is null for kAssign.
};

}  // namespace graphtap
