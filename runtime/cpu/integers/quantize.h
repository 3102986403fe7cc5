#pragma once

#include <cstdint>

namespace graphtap {

// Divides by `step`, rounds to even, and clamps to [0, 255] or [-127, 127]. Returns false if
// there was a NaN, for which no byte stands.
[[nodiscard]] bool QuantizeFloats(const float* x, float step, bool is_signed, char* out,
                                  int64_t count);

// Divides by `step`, rounds to even, adds `zero`, and clamps to [0, 255]. All must be finite.
void QuantizeAround(const float* x, float step, float zero, uint8_t* out, int64_t count);

}  // namespace graphtap
