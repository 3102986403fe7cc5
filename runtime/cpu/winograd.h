// Winograd's F(2x2, 3x3): four outputs from 16 multiplications where the definition has 36. Larger
// tiles would save more, but lose accuracy, and spread a NaN to outputs whose window lacks it.
#pragma once

#include "runtime/cpu/gemm.h"
#include "runtime/cpu/window.h"

namespace graphtap {

// Returns whether the window is three by three with a stride of one, and large enough to repay the
// transforms.
bool SuitsWinograd(const Window& window);

// The transforms add up values whose products the definition would not add, so an infinity or an
// overflow would become NaN. No sum can overflow while no input or weight is larger than this.
inline constexpr float kLargestForWinograd = 0x1p44F;

// Returns the filter in the form that ConvolveByWinograd() reads. `filter` is [3, 3, channels,
// outputs].
absl::StatusOr<PackedMatrices> TransformFilter(const Tensor& filter);

absl::Status ConvolveByWinograd(const Window& window, const float* input,
                                const PackedMatrices& filter, const Epilogue& epilogue, float* out,
                                const ThreadGroup& workers);

}  // namespace graphtap
