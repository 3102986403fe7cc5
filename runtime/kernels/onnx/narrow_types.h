// ONNX's integers of under a byte and its floats of a byte or less. A tensor holds their values in
// a wider dtype.
#pragma once

#include "graphtap/runtime/tensor.h"

namespace graphtap {

struct NarrowType {
  // Says which bit patterns of a float are not numbers.
  enum class Specials : uint8_t { kNone, kAllOnesIsNan, kMinusZeroIsNan, kAsInIeee };

  // Reads values that are packed into bytes, from the low bits up. `bytes` must have enough.
  absl::StatusOr<Tensor> Unpack(std::span<const uint8_t> bytes, const Shape& shape) const;

  float Decode(int code) const;

  int64_t number;  // This is ONNX's number for the type.
  DType held_as;
  int bits;
  float largest;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::kNone;
};

// Returns null if no narrow type has that number.
const NarrowType* FindNarrowType(int64_t number);

}  // namespace graphtap
