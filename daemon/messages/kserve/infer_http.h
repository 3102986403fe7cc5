// The bodies of KServe's infer call over HTTP: JSON, and then the bytes of any binary tensors.
#pragma once

#include "daemon/messages/kserve/infer.h"

namespace graphtap {

// `json_length` is the header Inference-Header-Content-Length, or empty. `body` must outlive the
// result.
absl::StatusOr<InferRequest> ParseInferBody(absl::string_view body, absl::string_view json_length);

// Returns the `id` if it is the first key, where clients put it, and otherwise "". This is quick,
// so that even a request which is refused unread can be recorded under its id.
std::string PeekAtInferId(absl::string_view body);

struct InferBody {
  std::string body;
  std::optional<size_t> json_length;  // This is set if there are binary tensors.
};

absl::StatusOr<InferBody> EncodeInferBody(const Answer& answer, absl::string_view id,
                                          std::span<const InferOutput> outputs);

}  // namespace graphtap
