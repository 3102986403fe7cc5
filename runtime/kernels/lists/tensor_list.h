#pragma once

#include "runtime/kernels/array/metered_vector.h"
#include "runtime/kernels/lists/container.h"

namespace graphtap {

// A list of tensors of one dtype. It is a value: change it only while nothing else refers to it.
class TensorList final : public Container {
 public:
  static constexpr absl::string_view kKind = "list";

  // `max_size` limits pushes only, and is -1 for no limit.
  TensorList(DType dtype, PartialShape element_shape, int64_t max_size = -1)
      : dtype_(dtype), element_shape_(std::move(element_shape)), max_size_(max_size) {}

  DType dtype() const { return dtype_; }
  const PartialShape& element_shape() const { return element_shape_; }
  int64_t size() const { return items_.size(); }

  // Returns an item, which holds nothing if it was never set.
  const Tensor& operator[](int64_t index) const { return items_[index]; }

  absl::Status Resize(int64_t size) { return items_.Resize(size); }

  // Grows the list if it must. `item` must have the list's dtype, and `index` not be negative.
  absl::Status Set(int64_t index, Tensor item);
  absl::Status Push(Tensor item);

  absl::StatusOr<std::shared_ptr<TensorList>> Copy() const;
  absl::StatusOr<Handle> ZeroedCopy() const override;
  absl::StatusOr<Handle> Plus(const Container& other) const override;

 private:
  const DType dtype_;
  const PartialShape element_shape_;
  const int64_t max_size_;
  MeteredVector<Tensor> items_;
};

}  // namespace graphtap
