// What a signature must take and give for TensorFlow Serving to classify or regress with it.
#pragma once

#include "base/units.h"
#include "daemon/messages/call.h"

namespace graphtap {

// A context is copied into each example, so a small message could stand for a huge tensor.
inline constexpr uint64_t kMaxExamplesBytes = 256 * kMiB;

// Fails unless the inputs are the one that takes serialized examples.
absl::Status CheckTakesExamples(const Ports& inputs);

// Returns a value for each example.
absl::StatusOr<std::span<const float>> FindRegression(const Answer& answer);

// Has a row for each example, and a column for each class. A signature may lack either part.
struct Classification {
  absl::string_view label(int64_t row, int64_t column) const {
    return classes != nullptr ? classes->values<std::string>()[row * columns + column]
                              : absl::string_view();
  }
  float score(int64_t row, int64_t column) const {
    return scores != nullptr ? scores->values<float>()[row * columns + column] : 0;
  }

  const Tensor* classes;
  const Tensor* scores;
  int64_t rows;
  int64_t columns;
};

absl::StatusOr<Classification> FindClassification(const Answer& answer);

}  // namespace graphtap
