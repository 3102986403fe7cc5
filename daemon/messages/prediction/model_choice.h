#pragma once

#include <optional>

#include "daemon/messages/call.h"
#include "daemon/messages/wire_writer.h"

namespace graphtap {

// TensorFlow Serving's ModelSpec. The views are into the message.
struct ModelChoice {
  // May throw MalformedMessage.
  static ModelChoice Parse(absl::string_view model_spec);

  absl::string_view name;
  std::optional<int64_t> version;
  std::optional<absl::string_view> label;
  absl::string_view signature;
};

// Writes the ModelSpec of what gave the answer.
void WriteModelSpec(const Answer& answer, int field, WireWriter& writer);

}  // namespace graphtap
