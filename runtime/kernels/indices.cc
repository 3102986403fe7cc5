#include "runtime/kernels/indices.h"

#include <utility>

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

absl::Status NotAnIndexType(DType dtype) {
  return InvalidArgument("sizes, axes and indices must be integers, not ", DTypeName(dtype));
}

}  // namespace

absl::StatusOr<Shape> ReadIndices(const Tensor& tensor) {
  Shape indices;
  const bool known = Dispatch(kIntegerTypes, tensor.dtype(), [&]<typename T>() {
    indices.assign(tensor.values<T>().begin(), tensor.values<T>().end());
  });
  if (!known) return NotAnIndexType(tensor.dtype());
  return indices;
}

absl::StatusOr<int64_t> ReadIndex(const Tensor& tensor, absl::string_view what) {
  if (tensor.size() != 1) {
    return InvalidArgument(what, " must be a scalar, not ", ShapeText(tensor.shape()));
  }
  ASSIGN_OR_RETURN(const Shape indices, ReadIndices(tensor));
  return indices[0];
}

absl::Status SetIndices(KernelContext& context, int output, Shape shape,
                        std::span<const int64_t> values) {
  ASSIGN_OR_RETURN(Tensor* const tensor, context.AllocateOutput(output, std::move(shape)));
  std::optional<int64_t> misfit;
  const bool known = Dispatch(kIntegerTypes, tensor->dtype(), [&]<typename T>() {
    std::ranges::transform(values, tensor->mutable_values<T>().begin(), [&](int64_t value) {
      if (!std::in_range<T>(value)) misfit = value;
      return static_cast<T>(value);
    });
  });
  if (!known) return NotAnIndexType(tensor->dtype());
  if (misfit) return InvalidArgument(*misfit, " does not fit in ", DTypeName(tensor->dtype()));
  return absl::OkStatus();
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("axis = ", axis, " not in [", -rank, ", ", rank, ")");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<int> ResolveSplitAxis(const Tensor& tensor, int64_t given_axis, int count) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, tensor.rank()));
  if (count > 0 && tensor.dim(axis) % count == 0) return axis;
  return InvalidArgument(
      "Number of ways to split should evenly divide the split dimension, but got split_dim ", axis,
      " (size = ", tensor.dim(axis), ") and num_split ", count);
}

absl::Status CheckRank(const Tensor& tensor, int rank, absl::string_view what) {
  if (tensor.rank() == rank) return absl::OkStatus();
  return InvalidArgument(what, " must be ", rank, "-dimensional, not ", ShapeText(tensor.shape()));
}

}  // namespace graphtap
