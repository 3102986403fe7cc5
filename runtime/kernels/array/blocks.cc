#include "runtime/kernels/array/blocks.h"

#include <cstring>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/tensor/types.h"

namespace graphtap {

View BlockAt(const Shape& shape, const Shape& corner) {
  View view = RowMajor(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // A block that starts at the very end is empty, and its offset might overflow.
    if (corner[axis] < shape[axis]) view.offset += corner[axis] * view.strides[axis];
  }
  return view;
}

absl::StatusOr<Tensor> Sliced(const Tensor& tensor, const Shape& corner, Shape shape) {
  if (shape == tensor.shape()) return tensor;
  return Extracted(tensor, BlockAt(tensor.shape(), corner), std::move(shape));
}

absl::StatusOr<Tensor> SlicedAlong(const Tensor& tensor, int axis, int64_t first, int64_t count) {
  Shape corner(tensor.rank());
  Shape shape = tensor.shape();
  corner[axis] = first;
  shape[axis] = count;
  return Sliced(tensor, corner, std::move(shape));
}

absl::StatusOr<Tensor> Selected(const Tensor& tensor, int axis, int64_t index) {
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + axis);
  if (tensor.dim(axis) == 1) return tensor.Reshaped(std::move(shape));
  View view = RowMajor(tensor.shape());
  view.offset = index * view.strides[axis];
  view.strides.erase(view.strides.begin() + axis);
  return Extracted(tensor, view, std::move(shape));
}

void PlaceAlong(const Tensor& part, int axis, int64_t first, Tensor& whole) {
  if (part.size() == 0) return;
  const int64_t rows = Product(whole.shape(), 0, axis);
  const int64_t width = part.size() / rows;
  CopyBlock({rows, width}, part, {0, {width, 1}}, whole,
            {first * Product(whole.shape(), axis + 1), {whole.size() / rows, 1}});
}

absl::StatusOr<Tensor> Gathered(const Tensor& params, const Indices& indices, int axis,
                                int batch_dims) {
  const Shape& shape = params.shape();
  Shape picked = Joined(Dims(shape, 0, axis), Dims(indices.shape(), batch_dims));
  ASSIGN_OR_RETURN(Tensor output, Tensor::Allocate(params.dtype(), Joined(std::move(picked),
                                                                          Dims(shape, axis + 1))));
  if (output.size() == 0) return output;
  RETURN_IF_ERROR(indices.CheckAllBelow(shape[axis], "indices"));
  const int64_t outer = Product(shape, 0, axis);
  const int64_t outer_in_batch = Product(shape, batch_dims, axis);
  const int64_t count = Product(indices.shape(), batch_dims);
  const int64_t inner = Product(shape, axis + 1);
  const auto for_each_pick = [&](const auto& copy) {
    for (int64_t block = 0; block < outer; ++block) {
      const int64_t* const picks = indices.begin() + block / outer_in_batch * count;
      for (int64_t i = 0; i < count; ++i) copy(block * shape[axis] + picks[i], block * count + i);
    }
  };
  if (IsPlainData(params.dtype())) {
    const size_t bytes = inner * ElementBytes(params.dtype());
    for_each_pick([bytes, from = params.data(), to = output.mutable_data()](int64_t a, int64_t b) {
      std::memcpy(to + b * bytes, from + a * bytes, bytes);
    });
  } else {
    for_each_pick(
        [&](int64_t a, int64_t b) { CopyElements(params, a * inner, output, b * inner, inner); });
  }
  return output;
}

absl::StatusOr<Tensor> Filled(const Tensor& value, Shape shape) {
  const View everywhere{0, Shape(shape.size())};
  return Extracted(value, everywhere, std::move(shape));
}

absl::StatusOr<Tensor> Ones(DType dtype, Shape shape) {
  if (!IsOneOf(kNumberTypes + kBoolType, dtype)) return NoKernelFor(dtype);
  ASSIGN_OR_RETURN(const Tensor one, CastTo(Tensor::Scalar(true), dtype));
  return Filled(one, std::move(shape));
}

absl::StatusOr<Tensor> Conjugated(const Tensor& tensor) {
  if (!IsOneOf(kComplexTypes, tensor.dtype())) return tensor;
  ASSIGN_OR_RETURN(Tensor result, Cloned(tensor));
  Dispatch(kComplexTypes, tensor.dtype(), [&]<typename T>() {
    for (T& value : result.mutable_values<T>()) value = std::conj(value);
  });
  return result;
}

}  // namespace graphtap
