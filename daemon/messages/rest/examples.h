#pragma once

#include "daemon/messages/json_document.h"
#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Returns a serialized tf.Example for each of the `examples` in a classify or regress request, with
// the features of its `context` that the example does not set itself.
absl::StatusOr<Tensor> ReadExamples(JsonValue body);

}  // namespace graphtap
