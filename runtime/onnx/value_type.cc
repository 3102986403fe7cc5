#include "runtime/onnx/value_type.h"

#include "base/status.h"
#include "runtime/kernels/onnx/narrow_types.h"

namespace graphtap::onnx {

ValueType SequenceOf(DType dtype) { return {ValueType::Kind::kSequence, dtype}; }

ValueType OptionalOf(const ValueType& element) {
  return {.kind = ValueType::Kind::kOptional, .element = std::make_shared<ValueType>(element)};
}

absl::StatusOr<ValueType> ReadElementType(int64_t number) {
  using enum DType;
  constexpr std::array kDTypes = {kFloat,  kUint8,     kInt8,       kUint16,  kInt16,  kInt32,
                                  kInt64,  kString,    kBool,       kHalf,    kDouble, kUint32,
                                  kUint64, kComplex64, kComplex128, kBfloat16};
  if (number >= 1 && number <= std::ssize(kDTypes)) return ValueType{.dtype = kDTypes[number - 1]};
  if (const NarrowType* const narrow = FindNarrowType(number))
    return ValueType{.dtype = narrow->held_as, .narrow = number};
  return absl::UnimplementedError(absl::StrCat("data type ", number, " is not supported"));
}

absl::StatusOr<DType> ReadDType(int64_t number) {
  ASSIGN_OR_RETURN(const ValueType type, ReadElementType(number));
  return type.dtype;
}

absl::StatusOr<ValueType> ReadType(const proto::onnx::ValueInfo::Type& type) {
  if (type.has_optional_type()) {
    ASSIGN_OR_RETURN(const ValueType element, ReadType(type.optional_type().elem_type()));
    return OptionalOf(element);
  }
  if (!type.has_sequence_type() && !type.has_map_type())
    return ReadElementType(type.tensor_type().elem_type());
  const auto& inner =
      type.has_map_type() ? type.map_type().value_type() : type.sequence_type().elem_type();
  if (!inner.has_tensor_type())
    return absl::UnimplementedError("a sequence or a map of other than tensors is not supported");
  ASSIGN_OR_RETURN(const DType dtype, ReadDType(inner.tensor_type().elem_type()));
  if (type.has_sequence_type()) return SequenceOf(dtype);
  ASSIGN_OR_RETURN(const DType key_dtype, ReadDType(type.map_type().key_type()));
  return ValueType{.kind = ValueType::Kind::kMap, .dtype = dtype, .key_dtype = key_dtype};
}

PartialShape ReadShape(const proto::onnx::ValueInfo::Type& type) {
  if (!type.tensor_type().has_shape()) return {};
  Shape sizes;
  for (const auto& dim : type.tensor_type().shape().dim())
    sizes.push_back(dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1);
  return {sizes};
}

}  // namespace graphtap::onnx
