#include "daemon/messages/kserve/datatypes.h"

#include "base/status.h"
#include "daemon/messages/value_list.h"

namespace graphtap {
namespace {

using Contents = inference::InferTensor::Contents;

constexpr auto kDatatypes = std::to_array<Datatype>({
    {DType::kBool, "BOOL", inference::TYPE_BOOL, Contents::kBoolContentsFieldNumber},
    {DType::kUint8, "UINT8", inference::TYPE_UINT8, Contents::kUintContentsFieldNumber},
    {DType::kUint16, "UINT16", inference::TYPE_UINT16, Contents::kUintContentsFieldNumber},
    {DType::kUint32, "UINT32", inference::TYPE_UINT32, Contents::kUintContentsFieldNumber},
    {DType::kUint64, "UINT64", inference::TYPE_UINT64, Contents::kUint64ContentsFieldNumber},
    {DType::kInt8, "INT8", inference::TYPE_INT8, Contents::kIntContentsFieldNumber},
    {DType::kInt16, "INT16", inference::TYPE_INT16, Contents::kIntContentsFieldNumber},
    {DType::kInt32, "INT32", inference::TYPE_INT32, Contents::kIntContentsFieldNumber},
    {DType::kInt64, "INT64", inference::TYPE_INT64, Contents::kInt64ContentsFieldNumber},
    {DType::kHalf, "FP16", inference::TYPE_FP16, 0},
    {DType::kBfloat16, "BF16", inference::TYPE_BF16, 0},
    {DType::kFloat, "FP32", inference::TYPE_FP32, Contents::kFp32ContentsFieldNumber},
    {DType::kDouble, "FP64", inference::TYPE_FP64, Contents::kFp64ContentsFieldNumber},
    {DType::kString, "BYTES", inference::TYPE_STRING, Contents::kBytesContentsFieldNumber},
    {DType::kInvalid, "INVALID", inference::TYPE_INVALID, 0},
});

// A string has its length before it, in four bytes. Returns nothing if `bytes` is cut short.
std::optional<absl::string_view> TakeString(absl::string_view& bytes) {
  uint32_t size = 0;
  if (bytes.size() < sizeof(size)) return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof(size));
  const absl::string_view text = bytes.substr(sizeof(size), size);
  if (text.size() < size) return std::nullopt;
  bytes.remove_prefix(sizeof(size) + size);
  return text;
}

}  // namespace

const Datatype& DatatypeOf(DType dtype) {
  return *std::ranges::find(kDatatypes, dtype, &Datatype::dtype);
}

absl::StatusOr<Tensor> ReadBinaryTensor(absl::string_view bytes, DType dtype, Shape shape) {
  if (dtype != DType::kString) return ReadRawNumbers(bytes, dtype, std::move(shape));
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  int64_t count = 0;
  for (absl::string_view rest = bytes; !rest.empty(); ++count) {
    if (!TakeString(rest)) return InvalidArgument("string ", count, " is cut off");
  }
  if (count != size)
    return InvalidArgument("the shape ", ShapeText(shape), " needs ", size, " strings, not ",
                           count);
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  for (std::string& value : tensor.mutable_values<std::string>())
    value = std::string(*TakeString(bytes));
  return tensor;
}

size_t BinaryTensorBytes(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return tensor.bytes().size();
  size_t bytes = 0;
  for (const std::string& value : tensor.values<std::string>())
    bytes += sizeof(uint32_t) + value.size();
  return bytes;
}

void AppendBinaryTensor(const Tensor& tensor, std::string& out) {
  if (tensor.dtype() != DType::kString) return absl::StrAppend(&out, RawNumbers(tensor));
  for (const std::string& value : tensor.values<std::string>()) {
    const auto size = static_cast<uint32_t>(value.size());
    out.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(value);
  }
}

}  // namespace graphtap
