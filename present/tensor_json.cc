#include "present/tensor_json.h"

#include <array>

#include <absl/functional/function_ref.h>
#include <absl/strings/escaping.h>

#include "base/status.h"
#include "present/describe.h"
#include "present/json.h"
#include "present/stored_tensor.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

// The REST API has TensorFlow Serving's spellings of NaN, the infinities and bytes.
enum class Dialect : uint8_t { kStrict, kRest };

void WriteBytesIn(Dialect dialect, absl::string_view bytes, Json& json) {
  if (IsValidUtf8(bytes)) {
    json.String(bytes);
    return;
  }
  json.Object([&] {
    json.Key(dialect == Dialect::kRest ? "b64" : "base64").String(absl::Base64Escape(bytes));
  });
}

template <typename T>
void WriteElement(const T& element, Dialect dialect, Json& json) {
  if constexpr (std::is_same_v<T, std::string>) {
    WriteBytesIn(dialect, element, json);
  } else if constexpr (std::is_same_v<T, bool>) {
    json.Bool(element);
  } else if constexpr (std::is_integral_v<T>) {
    json.Number(element);
  } else if constexpr (kIsComplex<T>) {
    json.Array(std::array{element.real(), element.imag()},
               [&](auto part) { WriteElement(part, dialect, json); });
  } else if constexpr (kIsShortFloat<T>) {
    WriteElement(static_cast<double>(Widen(element)), dialect, json);
  } else if (dialect == Dialect::kRest && !std::isfinite(element)) {
    json.Raw(std::isnan(element) ? "NaN" : element > 0 ? "Infinity" : "-Infinity");
  } else {
    json.Number(Number(element));
  }
}

void WriteNestedArrays(std::span<const int64_t> dims, absl::FunctionRef<void()> write_next,
                       Json& json) {
  if (dims.empty()) return write_next();
  json.Array([&] {
    for (int64_t i = 0; i < dims[0]; ++i) WriteNestedArrays(dims.subspan(1), write_next, json);
  });
}

// Each dimension can add two brackets to each element, so a small record could make a huge line.
absl::StatusOr<Tensor> LoadForJson(const TensorInfo& info) {
  constexpr int64_t kMaxEmptyArrays = 1 << 20;
  constexpr int kMaxRankInJson = 32;
  ASSIGN_OR_RETURN(Tensor tensor, LoadStoredTensor(info));
  if (!IsOneOf(kAllTypes, StorageType(tensor.dtype())))
    return InvalidArgument("a tensor of ", info.dtype, " has no elements to show");
  if (tensor.rank() > kMaxRankInJson)
    return InvalidArgument("the limit in JSON is ", kMaxRankInJson, " dimensions");
  const Shape outer(tensor.shape().begin(), std::ranges::find(tensor.shape(), 0));
  if (tensor.size() == 0 && CountElements(outer).value_or(INT64_MAX) > kMaxEmptyArrays)
    return InvalidArgument("the limit in JSON is ", kMaxEmptyArrays, " empty arrays");
  return tensor;
}

void WriteAllElements(const Tensor& tensor, Dialect dialect, Json& json) {
  Dispatch(kAllTypes, StorageType(tensor.dtype()), [&]<typename T>() {
    const T* next = tensor.values<T>().data();
    WriteNestedArrays(tensor.shape(), [&] { WriteElement(*next++, dialect, json); }, json);
  });
}

}  // namespace

void WriteStoredTensor(const TensorInfo& info, TensorForm form, Json& json) {
  json.Object([&] {
    json.Key("dtype").String(info.dtype);
    json.Key("shape").Array(info.shape, [&](int64_t size) { json.Number(size); });
    if (form == TensorForm::kPreview) {
      json.Key("preview").String(PreviewElements(info));
    } else if (const absl::StatusOr<Tensor> tensor = LoadForJson(info); tensor.ok()) {
      WriteAllElements(*tensor, Dialect::kStrict, json.Key("elements"));
    } else {
      json.Key("elements").Null();
      json.Key("error").String(tensor.status().message());
    }
  });
}

void WriteExactBytes(absl::string_view bytes, Json& json) {
  WriteBytesIn(Dialect::kStrict, bytes, json);
}

absl::StatusOr<std::string> FormatPredictBody(const Payload& payload) {
  const std::vector<Payload::NamedTensor>& inputs = payload.inputs;
  std::vector<Tensor> tensors;
  for (const auto& [name, info] : inputs) {
    ASSIGN_OR_RETURN(tensors.emplace_back(), Within(name, LoadForJson(info)));
  }
  std::string body;
  Json json(&body);
  json.Object([&] {
    if (!payload.signature.empty()) json.Key("signature_name").String(payload.signature);
    json.Key("inputs").Object([&] {
      for (size_t i = 0; i < inputs.size(); ++i)
        WriteAllElements(tensors[i], Dialect::kRest, json.Key(inputs[i].name));
    });
  });
  return body + "\n";
}

}  // namespace graphtap
