// Tensors made from parts of others, for any dtype. Callers check shapes and bounds first.
#pragma once

#include "runtime/kernels/array/index_math.h"
#include "runtime/tensor/copy.h"

namespace graphtap {

// Returns the block that starts at `corner` in a tensor of that shape.
View BlockAt(const Shape& shape, const Shape& corner);

absl::StatusOr<Tensor> Sliced(const Tensor& tensor, const Shape& corner, Shape shape);

// Returns `count` indices along one axis, from `first` on.
absl::StatusOr<Tensor> SlicedAlong(const Tensor& tensor, int axis, int64_t first, int64_t count);

// Returns one index along an axis, without that axis.
absl::StatusOr<Tensor> Selected(const Tensor& tensor, int axis, int64_t index);

// Copies `part` into `whole`, from `first` on along an axis of `whole`. If `part` lacks the axis,
// it takes one index.
void PlaceAlong(const Tensor& part, int axis, int64_t first, Tensor& whole);

// Gathers as GatherV2 does. Unlike the rest, this checks its indices.
absl::StatusOr<Tensor> Gathered(const Tensor& params, const Indices& indices, int axis = 0,
                                int batch_dims = 0);

// Returns a tensor filled with `value`, which must have one element.
absl::StatusOr<Tensor> Filled(const Tensor& value, Shape shape);

// Returns a tensor of ones. Fails unless the dtype is a number or bool.
absl::StatusOr<Tensor> Ones(DType dtype, Shape shape);

// Complex numbers are conjugated, and other tensors are left alone.
absl::StatusOr<Tensor> Conjugated(const Tensor& tensor);

}  // namespace graphtap
