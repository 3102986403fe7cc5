#include "runtime/onnx/tensors.h"

#include <cstring>

#include <absl/numeric/int128.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"
#include "runtime/kernels/onnx/narrow_types.h"
#include "runtime/onnx/external_data.h"
#include "runtime/onnx/value_type.h"

namespace graphtap::onnx {
namespace {

// A tensor as its message declares it. A few bytes can declare any size, so each reader below makes
// sure that the values are there before it allocates.
struct DeclaredTensor {
  DType dtype;
  Shape shape;
  absl::uint128 bytes;
};

absl::Status CheckCount(uint64_t found, absl::uint128 needed, absl::string_view unit) {
  if (found == needed) return absl::OkStatus();
  return InvalidArgument(
      absl::StrFormat("it has %d %s, and its shape needs %d", found, unit, needed));
}

// Narrow types are kept in the low bytes of wider numbers, and complex ones as two floats.
template <typename T>
absl::StatusOr<Tensor> ReadNumbers(const google::protobuf::RepeatedField<T>& numbers,
                                   const DeclaredTensor& declared) {
  const size_t each = std::min(sizeof(T), ElementBytes(declared.dtype));
  RETURN_IF_ERROR(CheckCount(numbers.size(), declared.bytes / each, "numbers"));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.dtype, declared.shape));
  char* out = tensor.mutable_data();
  for (const T& number : numbers) {
    std::memcpy(out, &number, each);
    out += each;
  }
  return tensor;
}

absl::StatusOr<Tensor> ReadStrings(const proto::onnx::Tensor& message,
                                   const DeclaredTensor& declared) {
  RETURN_IF_ERROR(CheckCount(message.string_data_size(),
                             declared.bytes / ElementBytes(DType::kString), "strings"));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.dtype, declared.shape));
  std::ranges::copy(message.string_data(), tensor.mutable_values<std::string>().begin());
  return tensor;
}

absl::StatusOr<Tensor> ReadRaw(absl::string_view raw, const DeclaredTensor& declared) {
  RETURN_IF_ERROR(CheckCount(raw.size(), declared.bytes, "bytes"));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.dtype, declared.shape));
  std::ranges::copy(raw, tensor.mutable_data());
  return tensor;
}

absl::StatusOr<Tensor> ReadExternal(const proto::onnx::Tensor& message,
                                    const std::string& directory, const DeclaredTensor& declared) {
  std::map<std::string, std::string> entries = {{"offset", "0"}};
  for (const auto& entry : message.external_data()) entries[entry.key()] = entry.value();
  uint64_t offset = 0;
  uint64_t length = absl::Uint128Low64(declared.bytes);
  if (!absl::SimpleAtoi(entries["offset"], &offset) ||
      (entries.contains("length") && !absl::SimpleAtoi(entries["length"], &length))) {
    return InvalidArgument("its external data has an offset or a length that is not a number");
  }
  RETURN_IF_ERROR(CheckCount(length, declared.bytes, "bytes"));
  ASSIGN_OR_RETURN(const std::string path, Locate(entries["location"], directory));
  ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForReading(path));
  const auto check_found = [&](uint64_t found) {
    return Within(path, CheckCount(found, length, absl::StrCat("bytes from offset ", offset)));
  };
  ASSIGN_OR_RETURN(const FileInfo info, file->Stat());
  RETURN_IF_ERROR(check_found(std::min(length, info.size - std::min(offset, info.size))));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.dtype, declared.shape));
  ASSIGN_OR_RETURN(const size_t found, file->Read(offset, tensor.mutable_bytes()));
  RETURN_IF_ERROR(check_found(found));  // The file may have been cut since.
  return tensor;
}

absl::StatusOr<Tensor> ReadValues(const proto::onnx::Tensor& message, const std::string& directory,
                                  const DeclaredTensor& declared) {
  using enum DType;
  if (declared.dtype == kString) return ReadStrings(message, declared);
  if (message.data_location() == 1) return ReadExternal(message, directory, declared);
  if (message.has_raw_data()) return ReadRaw(message.raw_data(), declared);
  switch (declared.dtype) {
    case kFloat:
    case kComplex64:
      return ReadNumbers(message.float_data(), declared);
    case kDouble:
    case kComplex128:
      return ReadNumbers(message.double_data(), declared);
    case kInt64:
      return ReadNumbers(message.int64_data(), declared);
    case kUint32:
    case kUint64:
      return ReadNumbers(message.uint64_data(), declared);
    default:
      return ReadNumbers(message.int32_data(), declared);
  }
}

}  // namespace

absl::StatusOr<Tensor> ReadTensor(const proto::onnx::Tensor& message,
                                  const std::string& directory) {
  if (message.has_segment())
    return absl::UnimplementedError("a tensor that is stored in segments is not supported");
  ASSIGN_OR_RETURN(const DType dtype, ReadDType(message.data_type()));
  const Shape shape(message.dims().begin(), message.dims().end());
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  if (const NarrowType* const narrow = FindNarrowType(message.data_type())) {
    const int64_t each = 8 / narrow->bits;
    const int64_t count = size / each + (size % each != 0 ? 1 : 0);
    ASSIGN_OR_RETURN(
        const Tensor packed,
        ReadValues(message, directory, {DType::kUint8, {count}, absl::uint128(count)}));
    return narrow->Unpack(packed.values<uint8_t>(), shape);
  }
  const DeclaredTensor declared{dtype, shape, absl::uint128(size) * ElementBytes(dtype)};
  ASSIGN_OR_RETURN(Tensor tensor, ReadValues(message, directory, declared));
  if (dtype == DType::kBool) {
    for (char& byte : tensor.mutable_bytes()) byte = static_cast<char>(byte != 0);
  }
  return tensor;
}

}  // namespace graphtap::onnx
