#include "daemon/messages/value_list.h"

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

constexpr auto kVarintTypes = kIntegerTypes + kBoolType + Types<Half, Bfloat16>();

bool HasFixedSize(DType dtype) { return dtype == DType::kFloat || dtype == DType::kDouble; }

// Calls `visit` with each string, each packed run of numbers, and the bytes of each lone number.
void ForEachRun(absl::string_view message, int field, DType dtype, const auto& visit) {
  const WireType lone = dtype == DType::kFloat    ? WireType::kFixed32
                        : dtype == DType::kDouble ? WireType::kFixed64
                                                  : WireType::kVarint;
  for (WireReader reader(message); reader.Next();) {
    if (reader.key() == BytesField(field)) {
      visit(reader.GetBytes());
    } else if (reader.key() == FieldKey(field, lone) && dtype != DType::kString) {
      const absl::string_view before = reader.rest();
      reader.Skip();
      visit(before.substr(0, before.size() - reader.rest().size()));
    } else if (reader.number() == field) {
      throw MalformedMessage();
    } else {
      reader.Skip();
    }
  }
}

int64_t CountInRun(absl::string_view run, DType dtype) {
  if (dtype == DType::kString) return 1;
  if (HasFixedSize(dtype)) {
    if (run.size() % ElementBytes(dtype) != 0) throw MalformedMessage();
    return static_cast<int64_t>(run.size() / ElementBytes(dtype));
  }
  // Only the last byte of a varint has its top bit clear.
  const auto is_last = [](char byte) { return (byte & 0x80) == 0; };
  if (!run.empty() && !is_last(run.back())) throw MalformedMessage();
  return std::ranges::count_if(run, is_last);
}

// Returns false if T cannot hold the value. Narrow integers travel as 32-bit ones.
template <typename T>
bool FromVarint(uint64_t varint, T& value) {
  if constexpr (kIsShortFloat<T>) {
    value.bits = static_cast<uint16_t>(varint);
  } else {
    value = static_cast<T>(varint);
    if constexpr (sizeof(T) < sizeof(int32_t) && !std::is_same_v<T, bool>)
      return value == static_cast<int32_t>(varint);
  }
  return true;
}

}  // namespace

int64_t ValueList::Count() const {
  int64_t count = 0;
  ForEachRun(message_, field_, dtype_,
             [&](absl::string_view run) { count += CountInRun(run, dtype_); });
  return count;
}

absl::Status ValueList::CopyTo(Tensor& tensor) const {
  int64_t next = 0;
  bool all_fit = true;
  ForEachRun(message_, field_, dtype_, [&](absl::string_view run) {
    const int64_t end = std::min(tensor.size(), next + CountInRun(run, dtype_));
    if (end == next) return;
    if (dtype_ == DType::kString) {
      tensor.mutable_values<std::string>()[next] = std::string(run);
    } else if (const size_t each = ElementBytes(dtype_); HasFixedSize(dtype_)) {
      run.copy(tensor.mutable_data() + next * each, (end - next) * each);
    }
    Dispatch(kVarintTypes, dtype_, [&]<typename T>() {
      for (T& value : tensor.mutable_values<T>().subspan(next, end - next))
        all_fit &= FromVarint(TakeVarint(run), value);
    });
    next = end;
  });
  return all_fit ? absl::OkStatus() : InvalidArgument("a value does not fit ", DTypeName(dtype_));
}

void WriteValueList(const Tensor& tensor, int field, WireWriter& writer) {
  if (tensor.size() == 0) return;
  if (HasFixedSize(tensor.dtype())) return writer.Bytes(field, RawNumbers(tensor));
  if (tensor.dtype() == DType::kString) {
    for (const std::string& value : tensor.values<std::string>()) writer.Bytes(field, value);
    return;
  }
  writer.Nested(field, [&] {
    Dispatch(kVarintTypes, tensor.dtype(), [&]<typename T>() {
      for (const T value : tensor.values<T>()) {
        if constexpr (kIsShortFloat<T>) {
          writer.AppendVarint(value.bits);
        } else {
          writer.AppendVarint(static_cast<uint64_t>(value));  // A negative one keeps its sign.
        }
      }
    });
  });
}

absl::StatusOr<Tensor> ReadRawNumbers(absl::string_view bytes, DType dtype, Shape shape) {
  ASSIGN_OR_RETURN(const uint64_t count, CountElements(shape));
  const size_t each = ElementBytes(dtype);
  if (bytes.size() % each != 0 || bytes.size() / each != count) {
    return InvalidArgument("the shape ", ShapeText(shape), " needs ", count, " values of ", each,
                           " byte(s), and there are ", bytes.size(), " bytes");
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  bytes.copy(tensor.mutable_data(), bytes.size());
  if (dtype == DType::kBool) {
    for (char& byte : tensor.mutable_bytes()) byte = byte != 0 ? 1 : 0;
  }
  return tensor;
}

}  // namespace graphtap
