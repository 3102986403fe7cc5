// From tensors to commands. All of this needs an OpScope.
#pragma once

#include "base/status.h"
#include "runtime/device/device_context.h"

namespace graphtap::gpu {

// A device kernel returns this for inputs that it does not handle, before it has changed anything.
// The CPU's kernel then runs in its place, and so words every error about a shape.
absl::Status Decline();
bool IsDeclined(const absl::Status& status);

template <typename T>
absl::StatusOr<T> OrDecline(absl::StatusOr<T> result) {
  return result.ok() ? std::move(result) : Decline();
}

// For sizes of tensors on the device, which all fit.
inline int32_t Narrow(int64_t size) { return static_cast<int32_t>(size); }

inline void Launch(const OwnCommand& command) { DeviceContext::Current().Add(command); }

struct Operand {
  Array array;
  View view;
};

// In the order of Map::arrays.
void LaunchMap(const Formula& formula, const Shape& shape, const std::array<Operand, 4>& operands);

// Up to three tensors. One that holds nothing counts as zero.
using Arguments = std::initializer_list<std::reference_wrapper<const Tensor>>;

// Declines if the shapes do not broadcast.
absl::StatusOr<Shape> BroadcastAll(Arguments arguments);

// The arguments must broadcast to the shape of `out`, which may be one of them.
void MapInto(const Formula& formula, Arguments arguments, const Tensor& out);

// A new tensor, with the dtype of the first argument.
absl::StatusOr<Tensor> Mapped(const Formula& formula, Arguments arguments);

// Output 0, in the memory of an input if that is free.
absl::Status MapToOutput(const Formula& formula, Arguments arguments, KernelContext& context);

struct Reduction {
  Function combine = Function::kAdd;
  Function before = Function::kIdentity;
  bool is_mean = false;
};

// `axes` are in order. The result has the other axes.
absl::StatusOr<Tensor> Reduced(const Reduction& reduction, const Tensor& input, const Shape& axes,
                               DType dtype);
absl::StatusOr<Tensor> ReducedToScalar(const Reduction& reduction, const Tensor& input,
                                       DType dtype);

// Uploads indices as int32. Declines unless all are from 0 to below `limit`.
absl::StatusOr<Tensor> UploadIndices(const Tensor& indices, int64_t limit, const Node& node);

}  // namespace graphtap::gpu
