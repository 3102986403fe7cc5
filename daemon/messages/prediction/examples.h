// The messages of TensorFlow Serving's Classify, Regress and MultiInference calls.
#pragma once

#include "daemon/messages/prediction/model_choice.h"

namespace graphtap {

inline constexpr size_t kMaxInferenceTasks = 64;

// The views are into the message.
struct ExamplesRequest {
  enum class Kind : uint8_t { kClassify, kRegress, kMultiInference };

  struct Task {
    ModelChoice model;
    bool classifies = false;  // If not, it regresses.
  };

  static absl::StatusOr<ExamplesRequest> Parse(Kind kind, absl::string_view message);

  // Returns each example, serialized, with the features of the context that it does not set itself.
  absl::StatusOr<Tensor> ReadExamples() const;

  // Returns a task's reply. The replies to a MultiInference's tasks, end to end, make up its reply.
  static absl::StatusOr<std::string> EncodeReply(Kind kind, bool classifies, const Answer& answer);

  std::vector<Task> tasks;  // There is at least one, and all are for one model.
  absl::string_view input;
};

}  // namespace graphtap
