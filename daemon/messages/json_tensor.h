// Tensors as nested JSON lists. Each dtype here must be a PlainType().
#pragma once

#include <span>

#include "daemon/messages/json_document.h"
#include "present/json.h"
#include "recorder/port.h"

namespace graphtap {

inline constexpr int64_t kMaxValuesInAJsonOutput = int64_t{1} << 28;

// Returns whether `value` has the form {"b64": "..."}.
bool IsBase64Object(JsonValue value);

// Returns the bytes of a string or of a base64 object.
absl::StatusOr<std::string> ReadBytes(JsonValue value);

// Returns nothing unless `value` is a number that T can hold. An integer type takes no fraction.
template <typename T>
std::optional<T> ReadNumber(JsonValue value);

// Stacks the rows, of which there must be one or more, along a new first dimension. Their shape is
// that of their nesting.
absl::StatusOr<Tensor> ReadRows(std::span<const JsonValue> rows, DType dtype);

// Reads a tensor of a known shape from values in row-major order, however they are nested.
absl::StatusOr<Tensor> ReadFlattened(JsonValue values, DType dtype, Shape shape);

// Writes one number as WriteElements() would.
void WriteFloat(float number, Json& json);

// Writes the part of `tensor` that has the shape `dims` and starts at element `first`.
void WriteElements(const Tensor& tensor, std::span<const int64_t> dims, int64_t first,
                   bool as_base64, Json& json);

}  // namespace graphtap
