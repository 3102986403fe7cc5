// Exact products of bytes with AVX2, whose instruction for them can saturate.
//
// That instruction adds the products of two neighbouring weights in 16 bits. Few pairs of weights
// are large enough to overflow those, so one of each such pair is set aside and multiplied alone.
#pragma once

#include <optional>
#include <vector>

#include "graphtap/runtime/tensor.h"
#include "runtime/cpu/thread_group.h"

namespace graphtap {

struct PackedBytes {
  struct Outlier {
    int32_t depth;
    int16_t column;  // It counts from the panel's first.
    int16_t weight;
  };

  Tensor panels;
  std::vector<std::vector<Outlier>> outliers;  // Each panel has a list.
  std::vector<int32_t> column_sums;
};

// Packs a row-major matrix of int16 for the right-hand side of a product. Returns nothing if the
// CPU lacks AVX2, the depth is not a multiple of 4, or too many weights would be set aside.
absl::StatusOr<std::optional<PackedBytes>> PackBytes(const Tensor& matrix);

// Multiplies `left`, less its zero point, by `right`. A sum that overflows wraps.
void MultiplyBytes(const uint8_t* left, int32_t zero, int64_t rows, const PackedBytes& right,
                   int64_t columns, int32_t* out, const ThreadGroup& workers);

}  // namespace graphtap
