#pragma once

#include <vector>

#include "base/status.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap {

// A vector whose length the graph controls, so that it must count against the memory limit.
template <typename T>
class MeteredVector {
 public:
  int64_t size() const { return std::ssize(items_); }
  T& operator[](int64_t index) { return items_[index]; }
  const T& operator[](int64_t index) const { return items_[index]; }
  std::span<T> items() { return items_; }
  std::span<const T> items() const { return items_; }

  absl::Status Resize(int64_t size) {
    if (size > meter_.size() / kItemBytes) {
      const int64_t capacity = std::max(size, 2 * std::ssize(items_));
      meter_.Reset();
      ASSIGN_OR_RETURN(meter_, Tensor::Allocate(DType::kUint8, {capacity, kItemBytes}));
      items_.reserve(capacity);
    }
    items_.resize(size);
    return absl::OkStatus();
  }

 private:
  static constexpr int64_t kItemBytes = sizeof(T);

  std::vector<T> items_;
  // This is as large as the items, to count against the limit, and is never touched.
  Tensor meter_;
};

}  // namespace graphtap
