#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <absl/container/inlined_vector.h>
#include <absl/status/statusor.h>

#include "graphtap/runtime/dtype.h"

namespace graphtap {

inline constexpr size_t kMaxRank = 254;
inline constexpr uint64_t kMaxTensorBytes = uint64_t{16} << 30;

using Shape = absl::InlinedVector<int64_t, 4>;

// "[2,3]". An unknown size is "?".
std::string ShapeText(const Shape& shape);

// Fails if a size is negative, or if the rank or the product is past its limit.
absl::StatusOr<int64_t> CountElements(const Shape& shape);

// What a graph declares about a shape.
struct PartialShape {
  std::optional<Shape> dims;  // Nothing for an unknown rank; -1 for an unknown size.

  bool Admits(const Shape& shape) const;
  std::string ToString() const;
};

// A dense row-major array. Copies share their elements, so change only a tensor that you
// allocated and have not yet handed on.
class Tensor {
 public:
  // Holds nothing, and has DType::kInvalid.
  Tensor() = default;

  // Strings start empty. Other elements are not initialised.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape);

  template <typename T>
  static Tensor Scalar(T value) {
    return {kDTypeOf<T>, 1, std::make_shared<T>(std::move(value))};
  }

  // `values` must have as many elements as `shape`.
  template <typename T>
  static Tensor Of(Shape shape, std::initializer_list<T> values) {
    Tensor tensor = Allocate(kDTypeOf<T>, std::move(shape)).value();
    Require(std::ssize(values) == tensor.size());
    std::ranges::copy(values, tensor.mutable_values<T>().begin());
    return tensor;
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  bool is_shared() const { return elements_.use_count() > 1; }

  // T must be the storage type of dtype().
  template <typename T>
  std::span<const T> values() const {
    Require(dtype_ == kDTypeOf<T> || StorageType(dtype_) == kDTypeOf<T>);
    return {static_cast<const T*>(elements_.get()), static_cast<size_t>(size_)};
  }
  template <typename T>
  std::span<T> mutable_values() {
    return {const_cast<T*>(values<T>().data()), static_cast<size_t>(size_)};
  }

  // The elements' memory. For strings, that is the std::string objects.
  std::span<const char> bytes() const;
  std::span<char> mutable_bytes();

  // Shares the elements. `shape` must have as many.
  Tensor Reshaped(Shape shape) const { return {dtype_, std::move(shape), size_, elements_}; }

 private:
  Tensor(DType dtype, int64_t size, std::shared_ptr<void> elements)
      : dtype_(dtype), size_(size), elements_(std::move(elements)) {}
  Tensor(DType dtype, Shape shape, int64_t size, std::shared_ptr<void> elements)
      : dtype_(dtype), size_(size), shape_(std::move(shape)), elements_(std::move(elements)) {}

  static void Require(bool condition) {
    if (!condition) std::abort();
  }

  DType dtype_ = DType::kInvalid;
  int64_t size_ = 0;
  Shape shape_;
  std::shared_ptr<void> elements_;
};

}  // namespace graphtap
