#include "daemon/messages/plain_tensor.h"

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {

DType PlainType(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat;
  if (dtype == DType::kComplex128) return DType::kDouble;
  return IsOneOf(kAllTypes, StorageType(dtype)) ? StorageType(dtype) : DType::kInvalid;
}

PartialShape PlainShape(DType dtype, PartialShape shape) {
  if (shape.dims && IsOneOf(kComplexTypes, dtype)) shape.dims->push_back(2);
  return shape;
}

Tensor ToPlain(const Tensor& tensor) {
  const DType plain = PlainType(tensor.dtype());
  if (plain == tensor.dtype()) return tensor;
  return tensor.Reinterpreted(plain, *PlainShape(tensor.dtype(), {tensor.shape()}).dims);
}

absl::StatusOr<Tensor> FromPlain(Tensor plain, DType dtype) {
  if (plain.dtype() == dtype) return plain;
  Shape shape = plain.shape();
  if (IsOneOf(kComplexTypes, dtype)) {
    if (shape.empty() || shape.back() != 2)
      return InvalidArgument("a complex number must be a pair: its real and its imaginary part");
    shape.pop_back();
  }
  return plain.Reinterpreted(dtype, std::move(shape));
}

}  // namespace graphtap
