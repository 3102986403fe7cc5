// Tensors as JSON, with every element exact.
#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

#include "graphtap/reader/contents.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap {

class Json;

enum class TensorForm : uint8_t {
  kElements,  // Nested arrays, under the key "elements".
  kPreview,   // The text that a line of `cat` shows, under the key "preview".
};

// Writes an object with the tensor's dtype, its shape and its elements. If those cannot be read,
// they are null, and "error" says why.
void WriteStoredTensor(const TensorInfo& info, TensorForm form, Json& json);

// Writes a string, or {"base64": ...} if the bytes are not UTF-8.
void WriteExactBytes(absl::string_view bytes, Json& json);

// Returns the body of a call to the REST API's predict with the payload's inputs.
absl::StatusOr<std::string> FormatPredictBody(const Payload& payload);

}  // namespace graphtap
