#pragma once

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Takes floats of shape [images, pixels, channels], and returns doubles of shape [images,
// channels]. With `centres`, which has that shape too, they are the totals of the squares of the
// distances from those. The result does not depend on the number of threads.
absl::StatusOr<Tensor> TotalColumns(const Tensor& x, const float* centres, int threads);

}  // namespace graphtap
