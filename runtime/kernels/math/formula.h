// Arithmetic on whole tensors, for kernels that are seldom hot and best written as their formula.
#pragma once

#include "graphtap/runtime/kernel.h"
#include "runtime/cpu/vector_math.h"

namespace graphtap {

// Both reduce over `axes`, and keep those with size 1.
absl::StatusOr<Tensor> SumOver(const Tensor& tensor, const Shape& axes);
absl::StatusOr<Tensor> MeanOver(const Tensor& tensor, const Shape& axes);

// A tensor of float or double, or the first error on the way to it. Short floats become float.
// Operands broadcast, and the result has the dtype of the left one.
class Formula {
 public:
  Formula(const Tensor& tensor);                              // NOLINT(google-explicit-constructor)
  Formula(double number) : value_(Tensor::Scalar(number)) {}  // NOLINT(google-explicit-constructor)

  Formula operator+(const Formula& other) const { return Combine(FloatOp::kAdd, other); }
  Formula operator-(const Formula& other) const { return Combine(FloatOp::kSubtract, other); }
  Formula operator*(const Formula& other) const { return Combine(FloatOp::kMultiply, other); }
  Formula operator/(const Formula& other) const { return Combine(FloatOp::kDivide, other); }

  Formula Sum(const Shape& axes) const;
  Formula Mean(const Shape& axes) const;
  Formula Map(double (*function)(double)) const;
  Formula Rsqrt() const;

  // `shape` must have as many elements.
  Formula Reshaped(Shape shape) const;

  const absl::StatusOr<Tensor>& value() const { return value_; }

  // Sets the output, in the dtype that the op declares for it.
  absl::Status Store(KernelContext& context, int output) const;

 private:
  explicit Formula(absl::StatusOr<Tensor> value) : value_(std::move(value)) {}
  Formula Combine(FloatOp op, const Formula& other) const;

  absl::StatusOr<Tensor> value_;
};

// Returns float for a short float, and otherwise the dtype itself.
DType WidenedDType(DType dtype);

}  // namespace graphtap
