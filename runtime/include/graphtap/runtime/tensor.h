#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <absl/container/inlined_vector.h>
#include <absl/status/statusor.h>

#include "graphtap/runtime/dtype.h"

namespace graphtap {

inline constexpr size_t kMaxRank = 254;
inline constexpr uint64_t kMaxTensorBytes = uint64_t{16} << 30;

using Shape = absl::InlinedVector<int64_t, 4>;

// Returns text such as "[2,3]". An unknown size is shown as "?".
std::string ShapeText(const Shape& shape);

// Returns the number of elements. Fails if a size is negative, or if the rank or the product is
// past its limit.
absl::StatusOr<int64_t> CountElements(const Shape& shape);

// Holds what a graph declares about a shape.
struct PartialShape {
  std::optional<Shape> dims;  // This is unset for an unknown rank. An unknown size is -1.

  bool Admits(const Shape& shape) const;
  std::string ToString() const;
};

namespace internal {

// A counted reference to a tensor's elements. The count lies kHeaderBytes before them.
class Elements {
 public:
  static constexpr size_t kHeaderBytes = 64;

  Elements() = default;
  explicit Elements(std::atomic<int64_t>* count) : count_(count) {}
  Elements(const Elements& other) : count_(other.count_) {
    if (count_ != nullptr) count_->fetch_add(1, std::memory_order_relaxed);
  }
  Elements(Elements&& other) noexcept : count_(std::exchange(other.count_, nullptr)) {}
  Elements& operator=(Elements other) noexcept {
    std::swap(count_, other.count_);
    return *this;
  }
  ~Elements() {
    if (count_ != nullptr) Release();
  }

  bool is_shared() const {
    return count_ != nullptr && count_->load(std::memory_order_acquire) > 1;
  }
  char* data() const {
    return count_ == nullptr ? nullptr : reinterpret_cast<char*>(count_) + kHeaderBytes;
  }

 private:
  void Release();

  std::atomic<int64_t>* count_ = nullptr;
};

}  // namespace internal

// A dense row-major array. Copies share their elements, so change only a tensor that you
// allocated and have not yet handed on.
class Tensor {
 public:
  // Makes a tensor that holds nothing, and has DType::kInvalid.
  Tensor() = default;

  // Strings start empty and handles null. Other elements are not initialised.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape);

  template <typename T>
  static Tensor Scalar(T value) {
    Tensor tensor = AllocateScalar(kDTypeOf<T>);
    tensor.mutable_values<T>()[0] = std::move(value);
    return tensor;
  }

  // `values` must have as many elements as `shape`.
  template <typename T>
  static Tensor Of(Shape shape, std::initializer_list<T> values) {
    Tensor tensor = Allocate(kDTypeOf<T>, std::move(shape)).value();
    Require(std::ssize(values) == tensor.size());
    std::ranges::copy(values, tensor.mutable_values<T>().begin());
    return tensor;
  }

  // Returns a tensor in a GPU's memory, which `memory` owns. Only a step's own ops see such
  // tensors, and to ask for the elements of one aborts.
  static Tensor OnDevice(DType dtype, Shape shape, int64_t size, Handle memory);
  bool on_device() const { return on_device_; }
  Object* device_memory() const { return reinterpret_cast<Handle*>(elements_.data())->get(); }

  bool has_value() const { return dtype_ != DType::kInvalid; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  bool is_shared() const { return elements_.is_shared(); }

  // Returns the size of an axis. A negative axis counts from the end.
  int64_t dim(int axis) const { return shape_[axis < 0 ? axis + rank() : axis]; }

  // Returns the elements. T must be the storage type of dtype().
  template <typename T>
  std::span<const T> values() const {
    Require(dtype_ == kDTypeOf<T> || StorageType(dtype_) == kDTypeOf<T>);
    return {reinterpret_cast<const T*>(data()), static_cast<size_t>(size_)};
  }
  template <typename T>
  std::span<T> mutable_values() {
    return {const_cast<T*>(values<T>().data()), static_cast<size_t>(size_)};
  }

  // Returns the elements' memory. For strings, that is the std::string objects.
  std::span<const char> bytes() const { return {data(), size_ * ElementBytes(dtype_)}; }
  std::span<char> mutable_bytes() { return {mutable_data(), size_ * ElementBytes(dtype_)}; }
  const char* data() const {
    Require(!on_device_);
    return elements_.data();
  }
  char* mutable_data() { return const_cast<char*>(data()); }

  // Returns a tensor that shares the elements. `shape` must have as many.
  Tensor Reshaped(Shape shape) const {
    return {dtype_, std::move(shape), size_, elements_, on_device_};
  }

  // Returns a tensor of another dtype that shares the memory. Both dtypes must be numbers, and
  // `shape` must cover as many bytes.
  Tensor Reinterpreted(DType dtype, Shape shape) const;

  // Makes the tensor hold nothing.
  void Reset() {
    dtype_ = DType::kInvalid;
    on_device_ = false;
    size_ = 0;
    elements_ = {};
  }

 private:
  Tensor(DType dtype, Shape shape, int64_t size, internal::Elements elements,
         bool on_device = false)
      : dtype_(dtype),
        on_device_(on_device),
        size_(size),
        shape_(std::move(shape)),
        elements_(std::move(elements)) {}

  static Tensor AllocateScalar(DType dtype);
  static void Require(bool condition) {
    if (!condition) std::abort();
  }

  DType dtype_ = DType::kInvalid;
  bool on_device_ = false;
  int64_t size_ = 0;
  Shape shape_;
  internal::Elements elements_;
};

}  // namespace graphtap
