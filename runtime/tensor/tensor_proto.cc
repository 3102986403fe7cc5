#include "runtime/tensor/tensor_proto.h"

#include <cstring>

#include <google/protobuf/io/coded_stream.h>

#include "base/status.h"
#include "base/units.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

template <typename T>
const auto& ValueList(const proto::TensorProto& message) {
  // clang-format off
  if constexpr (std::is_same_v<T, float>) return message.float_val();
  else if constexpr (std::is_same_v<T, double>) return message.double_val();
  else if constexpr (kIsShortFloat<T>) return message.half_val();
  else if constexpr (std::is_same_v<T, int64_t>) return message.int64_val();
  else if constexpr (std::is_same_v<T, uint32_t>) return message.uint32_val();
  else if constexpr (std::is_same_v<T, uint64_t>) return message.uint64_val();
  else if constexpr (std::is_same_v<T, bool>) return message.bool_val();
  else if constexpr (std::is_same_v<T, std::string>) return message.string_val();
  else if constexpr (std::is_same_v<T, std::complex<float>>) return message.scomplex_val();
  else if constexpr (std::is_same_v<T, std::complex<double>>) return message.dcomplex_val();
  else return message.int_val();
  // clang-format on
}

int CountListedValues(const proto::TensorProto& message) {
  return message.float_val_size() + message.double_val_size() + message.half_val_size() +
         message.int64_val_size() + message.uint32_val_size() + message.uint64_val_size() +
         message.bool_val_size() + message.string_val_size() + message.scomplex_val_size() +
         message.dcomplex_val_size() + message.int_val_size();
}

template <typename T>
absl::Status FillFromList(const proto::TensorProto& message, Tensor& tensor) {
  const auto& list = ValueList<T>(message);
  const std::span<T> values = tensor.mutable_values<T>();
  const int listed = kIsComplex<T> ? list.size() / 2 : list.size();
  // TensorFlow would make zeros of the first mistake and drop the rest of the second.
  if (list.empty() && CountListedValues(message) > 0) {
    return InvalidArgument("the values are in the wrong field for dtype ",
                           DTypeName(tensor.dtype()));
  }
  if (listed > std::max<int64_t>(tensor.size(), tensor.rank() > 0 ? 1 : 0)) {
    return InvalidArgument(listed, " values do not fit the tensor_shape ",
                           ShapeText(tensor.shape()));
  }
  if (values.empty()) return absl::OkStatus();
  for (int i = 0; i < listed; ++i) {
    if constexpr (kIsComplex<T>) {
      values[i] = {list[2 * i], list[2 * i + 1]};
    } else if constexpr (kIsShortFloat<T>) {
      values[i].bits = static_cast<uint16_t>(list[i]);
    } else {
      values[i] = static_cast<T>(list[i]);
    }
  }
  const T last = listed > 0 ? values[listed - 1] : T{};
  if constexpr (std::is_same_v<T, std::string>) {
    if (last.size() > kMaxTensorBytes / values.size()) {
      return absl::ResourceExhaustedError(
          "the repeated string makes the tensor too large: the limit is " +
          FormatBytes(kMaxTensorBytes));
    }
  }
  std::ranges::fill(values.subspan(listed), last);
  return absl::OkStatus();
}

// The content has every length as a varint, and then every string.
absl::Status FillStringsFromContent(absl::string_view content, Tensor& tensor) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()),
                                                static_cast<int>(content.size()));
  std::vector<int> lengths(tensor.size());
  bool ok =
      std::ranges::all_of(lengths, [&](int& size) { return stream.ReadVarintSizeAsInt(&size); });
  for (size_t i = 0; ok && i < lengths.size(); ++i) {
    ok = stream.ReadString(&tensor.mutable_values<std::string>()[i], lengths[i]);
  }
  if (ok && stream.ExpectAtEnd()) return absl::OkStatus();
  return InvalidArgument("tensor_content does not hold ", tensor.size(), " strings");
}

// A few bytes can declare any size, so this is checked before the tensor is allocated.
absl::Status CheckContentSize(absl::string_view content, DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(const uint64_t count, CountElements(shape));
  if (dtype == DType::kString) {
    if (count <= content.size()) return absl::OkStatus();  // A length takes at least a byte.
    return InvalidArgument("tensor_content does not hold ", count, " strings");
  }
  const size_t each = ElementBytes(dtype);
  // Tensor::Allocate says what is wrong with such a dtype or size.
  if (each == 0 || count > kMaxTensorBytes / each) return absl::OkStatus();
  if (content.size() == count * each) return absl::OkStatus();
  return InvalidArgument("tensor_content has ", content.size(), " bytes, but ", DTypeName(dtype),
                         " ", ShapeText(shape), " needs ", count * each);
}

absl::Status FillFromContent(absl::string_view content, Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return FillStringsFromContent(content, tensor);
  const std::span<char> bytes = tensor.mutable_bytes();
  content.copy(bytes.data(), bytes.size());
  if (tensor.dtype() == DType::kBool) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return absl::OkStatus();
}

}  // namespace

DType DTypeFromProto(int dtype) {
  constexpr int kReferenceOffset = 100;
  return proto::DataType_IsValid(dtype) ? static_cast<DType>(dtype % kReferenceOffset)
                                        : DType::kInvalid;
}

proto::DataType ToProto(DType dtype) { return static_cast<proto::DataType>(dtype); }

absl::StatusOr<PartialShape> FromProto(const proto::TensorShapeProto& shape) {
  if (shape.unknown_rank()) return PartialShape();
  Shape dims;
  for (const auto& dim : shape.dim()) {
    if (dim.size() < -1) return InvalidArgument("a shape has the size ", dim.size());
    dims.push_back(dim.size());
  }
  return PartialShape{std::move(dims)};
}

proto::TensorShapeProto ToProto(const PartialShape& shape) {
  proto::TensorShapeProto message;
  message.set_unknown_rank(!shape.dims);
  for (const int64_t size : shape.dims.value_or(Shape())) message.add_dim()->set_size(size);
  return message;
}

absl::StatusOr<Tensor> FromProto(const proto::TensorProto& message) {
  ASSIGN_OR_RETURN(PartialShape shape, FromProto(message.tensor_shape()));
  if (!shape.dims) return InvalidArgument("a tensor's rank cannot be unknown");
  if (message.dtype() == proto::DT_INVALID) return InvalidArgument("the tensor has no dtype");
  const DType dtype = DTypeFromProto(message.dtype());
  if (StorageType(dtype) == DType::kResource) {
    return absl::UnimplementedError("a stored tensor cannot be a resource or a variant");
  }
  if (!message.tensor_content().empty())
    RETURN_IF_ERROR(CheckContentSize(message.tensor_content(), dtype, *shape.dims));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, *std::move(shape.dims)));
  absl::Status status;
  if (!message.tensor_content().empty()) {
    status = FillFromContent(message.tensor_content(), tensor);
  } else {
    Dispatch(kAllTypes, StorageType(tensor.dtype()),
             [&]<typename T>() { status = FillFromList<T>(message, tensor); });
  }
  RETURN_IF_ERROR(status);
  return tensor;
}

proto::TensorProto ToProto(const Tensor& tensor) {
  proto::TensorProto message;
  message.set_dtype(ToProto(tensor.dtype()));
  *message.mutable_tensor_shape() = ToProto(PartialShape{tensor.shape()});
  if (tensor.dtype() == DType::kString) {
    for (const std::string& value : tensor.values<std::string>()) message.add_string_val(value);
  } else if (StorageType(tensor.dtype()) != DType::kResource) {
    message.set_tensor_content(tensor.bytes().data(), tensor.bytes().size());
  }
  return message;
}

}  // namespace graphtap
