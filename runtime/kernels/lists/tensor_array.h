#pragma once

#include <map>

#include "graphtap/base/mutex.h"
#include "runtime/kernels/array/metered_vector.h"
#include "runtime/kernels/lists/container.h"

namespace graphtap {

// TensorFlow 1's array of tensors, each written once. It lives as long as its handle. Thread-safe.
class TensorArray final : public Object {
 public:
  static constexpr absl::string_view kKind = "tensor array";

  struct Options {
    DType dtype = DType::kInvalid;
    PartialShape element_shape;
    bool may_grow = false;
    bool clears_after_read = false;
    bool has_identical_shapes = false;
    int gradient_order = 0;  // In a gradient, writes to one index add up.
  };

  static absl::StatusOr<std::shared_ptr<TensorArray>> Create(Options options, int64_t size);
  explicit TensorArray(Options options) : dtype_(options.dtype), options_(std::move(options)) {}

  DType dtype() const { return dtype_; }
  absl::StatusOr<int64_t> Size() ABSL_LOCKS_EXCLUDED(mutex_);

  // Adds to what is known of every element's shape, and returns the result.
  absl::StatusOr<PartialShape> RefineElementShape(const PartialShape& shape)
      ABSL_LOCKS_EXCLUDED(mutex_);

  absl::Status Write(int64_t index, const Tensor& value) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns an element. One that was never written is zeros, if its shape is known.
  absl::StatusOr<Tensor> Read(int64_t index) ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the array of gradients, which is the same each time for one `source`. After that, this
  // array cannot grow.
  absl::StatusOr<Handle> Gradient(const std::string& source) ABSL_LOCKS_EXCLUDED(mutex_);

  void Close() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Element {
    Tensor value;
    std::optional<Shape> shape;  // The shape outlasts the value, because the gradient needs it.
    bool was_read = false;
  };

  absl::Status CheckOpen() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DType dtype_;
  Mutex mutex_;
  Options options_ ABSL_GUARDED_BY(mutex_);
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  MeteredVector<Element> elements_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Handle> gradients_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
