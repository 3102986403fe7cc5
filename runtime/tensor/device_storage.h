#pragma once

#include "runtime/tensor/copy.h"

namespace graphtap {

// Returns whether a GPU holds tensors of that dtype. Integers are mostly shapes and indices, so
// they stay on the host.
inline bool FitsDevice(DType dtype) {
  return dtype == DType::kFloat || dtype == DType::kHalf || dtype == DType::kBool;
}

// While a pool has one of these, new tensors that fit a device are made there, and copy.h moves
// their elements there. So the ops that only slice, join and transpose need no second kernel.
class DeviceStorage {
 public:
  virtual absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape, int64_t size) = 0;

  // Copies as CopyBlock() does. If `from` is null, it writes zeros.
  virtual void Move(const Shape& shape, const Tensor* from, const View& from_view, Tensor& to,
                    const View& to_view) = 0;

 protected:
  ~DeviceStorage() = default;
};

}  // namespace graphtap
