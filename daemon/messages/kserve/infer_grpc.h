// The messages of KServe's infer call over gRPC.
#pragma once

#include "daemon/messages/kserve/infer.h"

namespace graphtap {

// The fields of a ModelInferRequest that say where it goes. The views are into the message.
struct InferAddress {
  static absl::StatusOr<InferAddress> Parse(absl::string_view message);

  absl::string_view model;
  absl::string_view version;
  absl::string_view id;
};

// `message` must outlive the result.
absl::StatusOr<InferRequest> ParseInferMessage(absl::string_view message);

// Returns a ModelInferResponse, or for a stream, a ModelStreamInferResponse that holds one.
absl::StatusOr<std::string> EncodeInferMessage(const Answer& answer, absl::string_view id,
                                               std::span<const InferOutput> outputs,
                                               bool is_for_stream);

// Returns the ModelStreamInferResponse of a request that failed.
std::string EncodeStreamError(absl::string_view id, const absl::Status& error);

}  // namespace graphtap
