#include "runtime/onnx/tensors.h"

#include <cstring>

#include <absl/strings/numbers.h>

#include "base/status.h"
#include "graphtap/base/file_system.h"

namespace graphtap::onnx {
namespace {

absl::Status CheckCount(uint64_t found, uint64_t needed, absl::string_view unit) {
  if (found == needed) return absl::OkStatus();
  return InvalidArgument("it has ", found, " ", unit, ", and its shape needs ", needed);
}

// Narrow types are kept in the low bytes of wider numbers, and complex ones as two floats.
template <typename T>
absl::Status CopyNumbers(const google::protobuf::RepeatedField<T>& numbers, Tensor& tensor) {
  const size_t each = std::min(sizeof(T), ElementBytes(tensor.dtype()));
  RETURN_IF_ERROR(CheckCount(numbers.size(), tensor.bytes().size() / each, "numbers"));
  char* out = tensor.mutable_data();
  for (const T& number : numbers) {
    std::memcpy(out, &number, each);
    out += each;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Locate(const std::string& location, const std::string& directory) {
  std::string path = JoinPath(directory, location);
  if (!location.starts_with('/') && path.find('\0') == std::string::npos &&
      IsInside(path, directory))
    return path;
  return absl::PermissionDeniedError("its data, '" + location +
                                     "', is outside the model's directory");
}

// Collects where each tensor's external data is, in subgraphs and functions too.
struct Locations {
  void Add(const proto::onnx::Tensor& tensor) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") all.insert(entry.value());
    }
  }

  void Add(const proto::onnx::SparseTensor& tensor) {
    Add(tensor.values());
    Add(tensor.indices());
  }

  void Add(const proto::onnx::Attribute& attribute) {
    Add(attribute.t());
    Add(attribute.sparse_tensor());
    if (attribute.has_g()) Add(attribute.g());
  }

  void Add(const proto::onnx::Node& node) { AddEach(node.attribute()); }

  void Add(const proto::onnx::Graph& graph) {
    AddEach(graph.initializer());
    AddEach(graph.sparse_initializer());
    AddEach(graph.node());
  }

  void Add(const proto::onnx::Function& function) {
    AddEach(function.defaults());
    AddEach(function.node());
  }

  template <typename Message>
  void AddEach(const google::protobuf::RepeatedPtrField<Message>& messages) {
    for (const Message& message : messages) Add(message);
  }

  std::set<std::string> all;
};

absl::Status ReadExternal(const proto::onnx::Tensor& message, const std::string& directory,
                          Tensor& tensor) {
  std::map<std::string, std::string> entries = {{"offset", "0"}};
  for (const auto& entry : message.external_data()) entries[entry.key()] = entry.value();
  uint64_t offset = 0;
  uint64_t length = tensor.bytes().size();
  if (!absl::SimpleAtoi(entries["offset"], &offset) ||
      (entries.contains("length") && !absl::SimpleAtoi(entries["length"], &length))) {
    return InvalidArgument("its external data has an offset or a length that is not a number");
  }
  RETURN_IF_ERROR(CheckCount(length, tensor.bytes().size(), "bytes"));
  ASSIGN_OR_RETURN(const std::string path, Locate(entries["location"], directory));
  ASSIGN_OR_RETURN(const auto file, LocalFileSystem().OpenForReading(path));
  ASSIGN_OR_RETURN(const size_t found, file->Read(offset, tensor.mutable_bytes()));
  return Within(path, CheckCount(found, length, absl::StrCat("bytes from offset ", offset)));
}

absl::Status Fill(const proto::onnx::Tensor& message, const std::string& directory,
                  Tensor& tensor) {
  using enum DType;
  if (tensor.dtype() == kString) {
    std::ranges::copy(message.string_data(), tensor.mutable_values<std::string>().begin());
    return absl::OkStatus();
  }
  if (message.data_location() == 1) return ReadExternal(message, directory, tensor);
  if (message.has_raw_data()) {
    RETURN_IF_ERROR(CheckCount(message.raw_data().size(), tensor.bytes().size(), "bytes"));
    std::ranges::copy(message.raw_data(), tensor.mutable_data());
    return absl::OkStatus();
  }
  switch (tensor.dtype()) {
    case kFloat:
    case kComplex64:
      return CopyNumbers(message.float_data(), tensor);
    case kDouble:
    case kComplex128:
      return CopyNumbers(message.double_data(), tensor);
    case kInt64:
      return CopyNumbers(message.int64_data(), tensor);
    case kUint32:
    case kUint64:
      return CopyNumbers(message.uint64_data(), tensor);
    default:
      return CopyNumbers(message.int32_data(), tensor);
  }
}

}  // namespace

absl::StatusOr<DType> ReadDType(int64_t number) {
  using enum DType;
  constexpr std::array kDTypes = {kFloat,  kUint8,     kInt8,       kUint16,  kInt16,  kInt32,
                                  kInt64,  kString,    kBool,       kHalf,    kDouble, kUint32,
                                  kUint64, kComplex64, kComplex128, kBfloat16};
  if (number >= 1 && number <= std::ssize(kDTypes)) return kDTypes[number - 1];
  return absl::UnimplementedError(absl::StrCat(
      "data type ", number, " is not supported: sequences, 8-bit floats and 4-bit types are not"));
}

PartialShape ReadShape(const proto::onnx::ValueInfo& info) {
  if (!info.type().tensor_type().has_shape()) return {};
  Shape sizes;
  for (const auto& dim : info.type().tensor_type().shape().dim())
    sizes.push_back(dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1);
  return {sizes};
}

absl::StatusOr<Tensor> ReadTensor(const proto::onnx::Tensor& message,
                                  const std::string& directory) {
  if (message.has_segment())
    return absl::UnimplementedError("a tensor that is stored in segments is not supported");
  ASSIGN_OR_RETURN(const DType dtype, ReadDType(message.data_type()));
  const Shape shape(message.dims().begin(), message.dims().end());
  // Strings are made as they are allocated, so a false shape must be caught before.
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  if (dtype == DType::kString)
    RETURN_IF_ERROR(CheckCount(message.string_data_size(), size, "strings"));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  RETURN_IF_ERROR(Fill(message, directory, tensor));
  if (dtype == DType::kBool) {
    for (char& byte : tensor.mutable_bytes()) byte = static_cast<char>(byte != 0);
  }
  return tensor;
}

std::set<std::string> FindDataFiles(const proto::onnx::Model& model, const std::string& directory) {
  Locations locations;
  locations.Add(model.graph());
  locations.AddEach(model.functions());
  std::set<std::string> paths;
  for (const std::string& location : locations.all) {
    const absl::StatusOr<std::string> path = Locate(location, directory);
    if (path.ok() && LocalFileSystem().OpenForReading(*path).ok()) paths.insert(*path);
  }
  return paths;
}

}  // namespace graphtap::onnx
