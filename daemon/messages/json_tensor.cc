#include "daemon/messages/json_tensor.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

using Type = JsonValue::Type;

constexpr auto kJsonTypes = kRealTypes + kBoolType + kStringType;

// Returns the shape that `value` has if every list is as long as the first at its depth.
Shape ClaimedShape(JsonValue value) {
  Shape shape;
  for (; value.is(Type::kList); value = value.begin()) {
    shape.push_back(static_cast<int64_t>(value.size()));
    if (value.size() == 0) break;
  }
  return shape;
}

bool HasShape(JsonValue value, std::span<const int64_t> dims) {
  if (dims.empty()) return !value.is(Type::kList);
  if (!value.is(Type::kList) || static_cast<int64_t>(value.size()) != dims[0]) return false;
  for (const JsonValue item : value) {
    // The innermost lists hold nearly every value, so they are checked without a call for each.
    const bool fits = dims.size() == 1 ? !item.is(Type::kList) : HasShape(item, dims.subspan(1));
    if (!fits) return false;
  }
  return true;
}

template <typename T>
absl::Status ReadElement(JsonValue value, T& element) {
  if constexpr (std::is_same_v<T, std::string>) {
    ASSIGN_OR_RETURN(element, ReadBytes(value));
    return absl::OkStatus();
  } else if constexpr (std::is_same_v<T, bool>) {
    element = value.is(Type::kTrue);
    if (element || value.is(Type::kFalse)) return absl::OkStatus();
  } else if (const auto number = ReadNumber<Widened<T>>(value)) {
    element = static_cast<T>(*number);
    return absl::OkStatus();
  }
  return InvalidArgument(value.Describe(), " is not of expected type: ", DTypeName(kDTypeOf<T>));
}

template <typename T>
absl::Status ReadElements(JsonValue value, T*& next) {
  if (!value.is(Type::kList)) return ReadElement(value, *next++);
  for (const JsonValue item : value) RETURN_IF_ERROR(ReadElements(item, next));
  return absl::OkStatus();
}

// `parts` must hold exactly as many values as `tensor`.
absl::Status Fill(std::span<const JsonValue> parts, Tensor& tensor) {
  absl::Status status;
  Dispatch(kJsonTypes, tensor.dtype(), [&]<typename T>() {
    T* next = tensor.mutable_values<T>().data();
    for (size_t i = 0; i < parts.size() && status.ok(); ++i) status = ReadElements(parts[i], next);
  });
  return status;
}

int64_t CountLeaves(JsonValue value) {
  if (!value.is(Type::kList)) return 1;
  int64_t count = 0;
  for (const JsonValue item : value) count += item.is(Type::kList) ? CountLeaves(item) : 1;
  return count;
}

// Writes a number in TensorFlow Serving's dialect. NaN and Infinity are bare words. Any other
// number has six digits if they read back exactly, and otherwise all the digits that its type has.
template <std::floating_point T>
void WriteServingNumber(T number, Json& json) {
  if (std::isnan(number)) return json.Raw("NaN");
  if (std::isinf(number)) return json.Raw(number > 0 ? "Infinity" : "-Infinity");
  std::array<char, 32> text;
  const auto format = [&](int digits) {
    return std::to_chars(text.begin(), text.end(), number, std::chars_format::general, digits).ptr;
  };
  char* end = format(6);
  T read_back = 0;
  std::from_chars(text.data(), end, read_back);
  if (read_back != number) end = format(std::numeric_limits<T>::max_digits10);
  if (std::none_of(text.data(), end, [](char byte) { return byte == '.' || byte == 'e'; }))
    end = std::copy_n(".0", 2, end);
  json.Raw(absl::string_view(text.data(), end - text.data()));
}

template <typename T>
void WriteElement(const T& element, bool as_base64, Json& json) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (as_base64) {
      json.Object([&] { json.Key("b64").Bytes(absl::Base64Escape(element)); });
    } else {
      json.Bytes(element);
    }
  } else if constexpr (std::is_same_v<T, bool>) {
    json.Bool(element);
  } else if constexpr (std::is_floating_point_v<Widened<T>>) {
    WriteServingNumber(Widen(element), json);
  } else {
    json.Number(element);
  }
}

void WriteNested(const Tensor& tensor, std::span<const int64_t> dims, int64_t& next, bool as_base64,
                 Json& json) {
  if (dims.empty()) {
    Dispatch(kJsonTypes, tensor.dtype(),
             [&]<typename T>() { WriteElement(tensor.values<T>()[next++], as_base64, json); });
    return;
  }
  json.Array([&] {
    for (int64_t i = 0; i < dims[0]; ++i)
      WriteNested(tensor, dims.subspan(1), next, as_base64, json);
  });
}

}  // namespace

bool IsBase64Object(JsonValue value) {
  const std::optional<JsonValue> text = value.Find("b64");
  return text && value.size() == 1 && text->is(Type::kString);
}

absl::StatusOr<std::string> ReadBytes(JsonValue value) {
  if (value.is(Type::kString)) return std::string(value.text());
  if (!IsBase64Object(value))
    return InvalidArgument(value.Describe(), " is not of expected type: string");
  std::string bytes;
  if (absl::Base64Unescape(value.Find("b64")->text(), &bytes)) return bytes;
  return InvalidArgument("Unable to base64 decode ", value.Find("b64")->Describe());
}

template <typename T>
std::optional<T> ReadNumber(JsonValue value) {
  if (!value.is(Type::kNumber)) return std::nullopt;
  const absl::string_view text = value.text();
  std::conditional_t<std::is_floating_point_v<T>, double, T> number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (end != text.end()) return std::nullopt;
  if (error == std::errc()) return static_cast<T>(number);
  if constexpr (std::is_floating_point_v<T>) {
    if (absl::SimpleAtod(text, &number)) return static_cast<T>(number);  // Zero or infinity.
  }
  return std::nullopt;
}
template std::optional<float> ReadNumber(JsonValue value);
template std::optional<int64_t> ReadNumber(JsonValue value);

absl::StatusOr<Tensor> ReadRows(std::span<const JsonValue> rows, DType dtype) {
  Shape shape = ClaimedShape(rows[0]);
  // Every row is checked first, so that no memory is allocated for a shape that is only claimed.
  for (size_t i = 0; i < rows.size(); ++i) {
    if (HasShape(rows[i], shape)) continue;
    const Shape other = ClaimedShape(rows[i]);
    if (other == shape)
      return InvalidArgument("the lists are ragged; the first have the shape ", ShapeText(shape));
    return InvalidArgument("element ", i, " has the shape ", ShapeText(other),
                           ", and element 0 has ", ShapeText(shape));
  }
  shape.insert(shape.begin(), std::ssize(rows));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  RETURN_IF_ERROR(Fill(rows, tensor));
  return tensor;
}

absl::StatusOr<Tensor> ReadFlattened(JsonValue values, DType dtype, Shape shape) {
  ASSIGN_OR_RETURN(const int64_t size, CountElements(shape));
  if (const int64_t given = CountLeaves(values); given != size)
    return InvalidArgument("the shape ", ShapeText(shape), " needs ", size, " values, not ", given);
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  RETURN_IF_ERROR(Fill({&values, 1}, tensor));
  return tensor;
}

void WriteFloat(float number, Json& json) { WriteServingNumber(number, json); }

void WriteElements(const Tensor& tensor, std::span<const int64_t> dims, int64_t first,
                   bool as_base64, Json& json) {
  WriteNested(tensor, dims, first, as_base64, json);
}

}  // namespace graphtap
