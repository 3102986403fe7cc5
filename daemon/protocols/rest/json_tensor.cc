#include "daemon/protocols/rest/json_tensor.h"

#include <charconv>

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include "base/status.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

using Type = JsonValue::Type;

constexpr auto kJsonTypes =
    Types<float, double, uint8_t, uint32_t, uint64_t>() + kSignedTypes + kBoolType + kStringType;

// The shape that the first items claim.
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
    if (dims.size() == 1 ? item.is(Type::kList) : !HasShape(item, dims.subspan(1))) return false;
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
  } else if (const std::optional<T> number = ReadNumber<T>(value)) {
    element = *number;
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

template <typename T>
void WriteElement(const T& element, bool as_base64, JsonWriter& json) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (!as_base64) return json.String(element);
    json.Object([&] { json.Key("b64").String(absl::Base64Escape(element)); });
  } else if constexpr (std::is_same_v<T, bool>) {
    json.Bool(element);
  } else if constexpr (std::is_floating_point_v<T>) {
    json.Number(element);
  } else {
    json.Number(std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{element});
  }
}

void WriteNested(const Tensor& tensor, std::span<const int64_t> dims, int64_t& next, bool as_base64,
                 JsonWriter& json) {
  if (dims.empty()) {
    Dispatch(kJsonTypes, tensor.dtype(),
             [&]<typename T>() { WriteElement(tensor.values<T>()[next++], as_base64, json); });
    return;
  }
  json.Array(dims[0],
             [&](int64_t) { WriteNested(tensor, dims.subspan(1), next, as_base64, json); });
}

}  // namespace

bool HasJsonForm(DType dtype) { return IsOneOf(kJsonTypes, dtype); }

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
  // First, so that no memory is set aside for a shape that is only claimed.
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
  absl::Status status;
  Dispatch(kJsonTypes, dtype, [&]<typename T>() {
    T* next = tensor.mutable_values<T>().data();
    for (size_t i = 0; i < rows.size() && status.ok(); ++i) status = ReadElements(rows[i], next);
  });
  RETURN_IF_ERROR(status);
  return tensor;
}

void WriteElements(const Tensor& tensor, std::span<const int64_t> dims, int64_t first,
                   bool as_base64, JsonWriter& json) {
  WriteNested(tensor, dims, first, as_base64, json);
}

}  // namespace graphtap
