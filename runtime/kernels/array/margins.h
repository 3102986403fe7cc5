// Margins are what is added around a tensor, or cut from it.
#pragma once

#include "graphtap/runtime/tensor.h"

namespace graphtap {

struct Margins {
  // Reads a matrix with a row of two sizes for each of `count` axes. Those start at `first_axis`,
  // and the other axes up to `rank` get none.
  static absl::StatusOr<Margins> Read(const Tensor& matrix, int rank, int first_axis, int count);

  // Returns the shape with the margins added.
  absl::StatusOr<Shape> Around(Shape shape) const;

  Shape before;
  Shape after;
};

// Returns the tensor with margins of `value`, which is a scalar, or holds nothing for zeros.
absl::StatusOr<Tensor> Padded(const Tensor& tensor, const Margins& margins,
                              const Tensor& value = {});

}  // namespace graphtap
