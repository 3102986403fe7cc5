// Moves elements about, whatever their dtype. Callers check shapes and bounds first.
#pragma once

#include <absl/functional/function_ref.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Returns whether elements of the dtype can be copied as bytes.
bool IsPlainData(DType dtype);

// Returns the product of shape[begin, end). The shape must be a tensor's, so that it cannot
// overflow.
int64_t Product(const Shape& shape, size_t begin = 0, size_t end = kMaxRank);

// Says where a block's elements lie in a tensor, in elements. A stride may be 0 or negative.
struct View {
  int64_t offset = 0;
  Shape strides;
};

// Returns the view of the whole of a tensor of that shape.
View RowMajor(const Shape& shape);

struct CopyAxis {
  int64_t size = 0;
  int64_t from_stride = 0;
  int64_t to_stride = 0;
};

// Copies a matrix, and so transposes it if the strides say so.
void CopyFloats(const float* from, float* to, CopyAxis rows, CopyAxis columns);

void CopyElements(const Tensor& from, int64_t from_offset, Tensor& to, int64_t to_offset,
                  int64_t count);

// Copies a block of the given shape. Slices, transposes, tiles and pads all come down to this.
void CopyBlock(const Shape& shape, const Tensor& from, const View& from_view, Tensor& to,
               const View& to_view);

using BlockCopier = absl::FunctionRef<decltype(CopyBlock)>;

// Returns a block as a tensor of its own.
absl::StatusOr<Tensor> Extracted(const Tensor& from, const View& view, Shape shape,
                                 BlockCopier copy = CopyBlock);

absl::StatusOr<Tensor> Cloned(const Tensor& tensor);
absl::StatusOr<Tensor> Zeros(DType dtype, Shape shape);

// Axis k of the result is axis `permutation[k]` of the tensor.
absl::StatusOr<Tensor> Transposed(const Tensor& tensor, const Shape& permutation,
                                  BlockCopier copy = CopyBlock);

absl::StatusOr<Tensor> Broadcasted(const Tensor& tensor, Shape shape);

}  // namespace graphtap
