// The messages of TensorFlow Serving's Predict call.
#pragma once

#include "base/units.h"
#include "daemon/messages/prediction/model_choice.h"

namespace graphtap {

// A TensorProto may list fewer values than its shape has, and its last value then fills the rest.
// This is the most that one request may have filled in.
inline constexpr uint64_t kMaxFilledBytes = 64 * kMiB;

// The views are into the message.
struct PredictRequest {
  static absl::StatusOr<PredictRequest> Parse(absl::string_view message);

  // Returns a tensor for each port.
  absl::StatusOr<std::vector<Tensor>> ReadInputs(const Ports& ports) const;

  ModelChoice model;
  absl::flat_hash_map<absl::string_view, absl::string_view> inputs;  // Each is a TensorProto.
  std::vector<std::string> output_filter;
};

// Writes the outputs that `filter` names, or all if it is empty. Numbers go in the list for their
// type, which is where clients look for them, unless they are wanted `as_tensor_content`.
absl::StatusOr<std::string> EncodePredictResponse(const Answer& answer,
                                                  std::span<const std::string> filter,
                                                  bool as_tensor_content);

}  // namespace graphtap
