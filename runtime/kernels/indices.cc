#include "runtime/kernels/indices.h"

#include <utility>

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr Types<int32_t, int64_t> kIndexTypes;

absl::Status NotAnIndexType(DType dtype) {
  return InvalidArgument("sizes and axes must be int32 or int64, not ", DTypeName(dtype));
}

}  // namespace

absl::StatusOr<Shape> ReadIndices(const Tensor& tensor) {
  Shape indices;
  const bool known = Dispatch(kIndexTypes, tensor.dtype(), [&]<typename T>() {
    indices.assign(tensor.values<T>().begin(), tensor.values<T>().end());
  });
  if (!known) return NotAnIndexType(tensor.dtype());
  return indices;
}

absl::Status SetIndices(KernelContext& context, int output, Shape shape, const Shape& values) {
  ASSIGN_OR_RETURN(Tensor* const tensor, context.AllocateOutput(output, std::move(shape)));
  bool fits = true;
  const bool known = Dispatch(kIndexTypes, tensor->dtype(), [&]<typename T>() {
    std::ranges::transform(values, tensor->mutable_values<T>().begin(), [&](int64_t value) {
      fits &= std::in_range<T>(value);
      return static_cast<T>(value);
    });
  });
  if (!known) return NotAnIndexType(tensor->dtype());
  return fits ? absl::OkStatus() : InvalidArgument(ShapeText(values), " does not fit in int32");
}

}  // namespace graphtap
