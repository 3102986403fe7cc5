// Tensors as nested JSON lists.
#pragma once

#include <span>

#include "daemon/protocols/rest/json_document.h"
#include "http/json_writer.h"
#include "recorder/port.h"

namespace graphtap {

// Whether the API has a way to write its values.
bool HasJsonForm(DType dtype);

// {"b64": "..."}
bool IsBase64Object(JsonValue value);

// The bytes of a string or of a base64 object.
absl::StatusOr<std::string> ReadBytes(JsonValue value);

// Nothing unless `value` is a number that T can hold. An integer type takes no fraction.
template <typename T>
std::optional<T> ReadNumber(JsonValue value);

// Stacks the rows, of which there must be one or more, along a new first dimension. Their shape is
// that of their nesting.
absl::StatusOr<Tensor> ReadRows(std::span<const JsonValue> rows, DType dtype);

// Writes the part of `tensor` that has the shape `dims` and starts at element `first`.
void WriteElements(const Tensor& tensor, std::span<const int64_t> dims, int64_t first,
                   bool as_base64, JsonWriter& json);

}  // namespace graphtap
