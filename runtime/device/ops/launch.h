// Turns operations on tensors into commands. All of this needs an OpScope.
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

// Narrows a size of a tensor on the device. All of those fit an int32.
inline int32_t Narrow(int64_t size) { return static_cast<int32_t>(size); }

inline void Launch(const OwnCommand& command) { DeviceContext::Current().Add(command); }

struct Operand {
  Array array;
  View view;
};

// Launches an element-wise formula. `operands` are in the order of Map::arrays.
void LaunchMap(const Formula& formula, const Shape& shape, const std::array<Operand, 4>& operands);

// Up to three tensors. One that holds nothing counts as zero.
using Arguments = std::initializer_list<std::reference_wrapper<const Tensor>>;

// Returns the shape that the arguments broadcast to, and declines if there is none.
absl::StatusOr<Shape> BroadcastAll(Arguments arguments);

// Applies the formula into `out`, which may be an argument. The arguments must broadcast to its
// shape.
void MapInto(const Formula& formula, Arguments arguments, const Tensor& out);

// Applies the formula into a new tensor, which has the dtype of the first argument.
absl::StatusOr<Tensor> Mapped(const Formula& formula, Arguments arguments);

// Applies the formula into output 0, in the memory of an input if that is free.
absl::Status MapToOutput(const Formula& formula, Arguments arguments, KernelContext& context);

struct Reduction {
  Function combine = Function::kAdd;
  Function before = Function::kIdentity;
  bool is_mean = false;
};

// Reduces over `axes`, which must be sorted. The result has the other axes.
absl::StatusOr<Tensor> Reduced(const Reduction& reduction, const Tensor& input, const Shape& axes,
                               DType dtype);
absl::StatusOr<Tensor> ReducedToScalar(const Reduction& reduction, const Tensor& input,
                                       DType dtype);

// Uploads indices as int32. Declines unless all are from 0 to below `limit`.
absl::StatusOr<Tensor> UploadIndices(const Tensor& indices, int64_t limit, const Node& node);

}  // namespace graphtap::gpu
