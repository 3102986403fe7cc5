#include "runtime/kernels/lists/tensor_array.h"

#include "runtime/tensor/copy.h"

namespace graphtap {

absl::StatusOr<std::shared_ptr<TensorArray>> TensorArray::Create(Options options, int64_t size) {
  // An array that held handles could come to hold itself, and never be freed.
  if (StorageType(options.dtype) == DType::kResource) return NoKernelFor(options.dtype);
  auto array = std::make_shared<TensorArray>(std::move(options));
  const MutexLock lock(array->mutex_);
  RETURN_IF_ERROR(array->elements_.Resize(size));
  return array;
}

absl::Status TensorArray::CheckOpen() const {
  return is_closed_ ? InvalidArgument("TensorArray has already been closed.") : absl::OkStatus();
}

absl::StatusOr<int64_t> TensorArray::Size() {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  return elements_.size();
}

absl::StatusOr<PartialShape> TensorArray::RefineElementShape(const PartialShape& shape) {
  const MutexLock lock(mutex_);
  ASSIGN_OR_RETURN(options_.element_shape, Merged(options_.element_shape, shape));
  return options_.element_shape;
}

absl::Status TensorArray::Write(int64_t index, const Tensor& value) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  if (index < 0 || (index >= elements_.size() && !options_.may_grow)) {
    return InvalidArgument("Tried to write to index ", index,
                           " but array is not resizeable and size is: ", elements_.size());
  }
  if (index >= elements_.size()) RETURN_IF_ERROR(elements_.Resize(index + 1));
  Element& element = elements_[index];
  const auto refuse = [&](absl::string_view reason) {
    return InvalidArgument("Could not write to TensorArray index ", index, " because ", reason);
  };
  if (element.was_read) return refuse("it has already been read.");
  if (element.shape && options_.gradient_order == 0)
    return refuse("it has already been written to.");
  const PartialShape wanted = element.shape ? PartialShape{element.shape} : options_.element_shape;
  if (!wanted.Admits(value.shape())) {
    return refuse(absl::StrCat("the value shape is ", ShapeText(value.shape()),
                               " which is incompatible with ", wanted.ToString()));
  }
  if (options_.has_identical_shapes) options_.element_shape = {value.shape()};
  element.shape = value.shape();
  ASSIGN_OR_RETURN(element.value, element.value.has_value() ? Summed(element.value, value) : value);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TensorArray::Read(int64_t index) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  if (index < 0 || (index >= elements_.size() && options_.gradient_order == 0)) {
    return InvalidArgument("Tried to read from index ", index,
                           " but array size is: ", elements_.size());
  }
  if (index >= elements_.size()) RETURN_IF_ERROR(elements_.Resize(index + 1));
  Element& element = elements_[index];
  if (element.was_read && options_.clears_after_read) {
    return InvalidArgument("Could not read index ", index,
                           " twice because it was cleared after a previous read "
                           "(perhaps try setting clear_after_read = false?).");
  }
  if (!element.value.has_value()) {
    if (!element.shape && !IsFullyDefined(options_.element_shape)) {
      return InvalidArgument("Could not read from TensorArray index ", index,
                             ": it was never written, and the element shape is not fully defined: ",
                             options_.element_shape.ToString());
    }
    ASSIGN_OR_RETURN(element.value,
                     Zeros(dtype(), element.shape ? *element.shape : *options_.element_shape.dims));
  }
  element.was_read = true;
  return options_.clears_after_read ? std::exchange(element.value, {}) : element.value;
}

absl::StatusOr<Handle> TensorArray::Gradient(const std::string& source) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckOpen());
  Handle& known = gradients_[source];
  if (known != nullptr) return known;
  if (options_.gradient_order >= kMaxNesting) {
    return InvalidArgument("gradients of a tensor array may nest at most ", kMaxNesting, " deep");
  }
  options_.may_grow = false;
  Options options = options_;
  options.clears_after_read = true;
  ++options.gradient_order;
  ASSIGN_OR_RETURN(const auto gradient, Create(std::move(options), elements_.size()));
  const MutexLock gradient_lock(gradient->mutex_);
  for (int64_t i = 0; i < elements_.size(); ++i) gradient->elements_[i].shape = elements_[i].shape;
  known = gradient;
  return known;
}

void TensorArray::Close() {
  const MutexLock lock(mutex_);
  is_closed_ = true;
  elements_ = {};
}

}  // namespace graphtap
