// The types of ONNX's values, as far as a tensor's dtype does not tell them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graphtap/proto/onnx.pb.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap::onnx {

struct ValueType {
  enum class Kind : uint8_t {
    kTensor,
    kSequence,  // It is held as a TensorList.
    kOptional,
    kMap,           // It is held as an optional with a vector of keys and a vector of values.
    kLabelledRows,  // It is a sequence of maps that all have the same keys, held as a matrix.
  };

  // Returns the dtype of the tensor that holds such a value.
  DType held_as() const {
    return kind == Kind::kTensor || kind == Kind::kLabelledRows ? dtype : DType::kVariant;
  }

  Kind kind = Kind::kTensor;
  DType dtype = DType::kInvalid;  // This is that of the tensors, or of a map's values.
  // For a type of under a byte, or a float of one, this is ONNX's number for it. Its values are
  // held in the wider `dtype`.
  int64_t narrow = 0;
  DType key_dtype = DType::kInvalid;
  std::shared_ptr<const ValueType> element;  // An optional holds this.
  std::vector<std::string> labels;
};

ValueType SequenceOf(DType dtype);
ValueType OptionalOf(const ValueType& element);

// Returns the type of a tensor whose elements have that number in ONNX's list.
absl::StatusOr<ValueType> ReadElementType(int64_t number);
absl::StatusOr<DType> ReadDType(int64_t number);

absl::StatusOr<ValueType> ReadType(const proto::onnx::ValueInfo::Type& type);
PartialShape ReadShape(const proto::onnx::ValueInfo::Type& type);

}  // namespace graphtap::onnx
