#pragma once

#include <absl/strings/string_view.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Serialized tf.train.Example or SequenceExample records, parsed so that they can be read by
// feature.
class ExampleBatch {
 public:
  // `records` is a scalar or a vector. `names` is empty, or names each record for errors, and must
  // outlive the batch.
  static absl::StatusOr<ExampleBatch> Parse(const Tensor& records,
                                            std::span<const std::string> names);
  // The features are those of the records' contexts. ReadSteps() reads their lists.
  static absl::StatusOr<ExampleBatch> ParseSequences(const Tensor& records,
                                                     std::span<const std::string> names);
  ExampleBatch(ExampleBatch&&) noexcept;
  ~ExampleBatch();

  struct Ragged {
    Tensor values;
    std::vector<int64_t> ends;  // This says where each record's values end.
  };
  absl::StatusOr<Ragged> ReadRagged(const std::string& key, DType dtype) const;

  // Returns one row of that shape for each record. `fallback` is the row for a record without the
  // feature, or is empty if the feature is required.
  absl::StatusOr<Tensor> ReadFixed(const std::string& key, const Shape& shape,
                                   const Tensor& fallback) const;

  // Does the same for a shape whose first size is -1. Shorter rows are filled out with `padding`.
  absl::StatusOr<Tensor> ReadPadded(const std::string& key, const Shape& shape,
                                    const Tensor& padding) const;

  struct Steps {
    Tensor values;
    std::vector<int64_t> by_step = {0};    // These are the row splits of the values.
    std::vector<int64_t> by_record = {0};  // These are the row splits of the steps.
  };
  // Reads a feature list. A record without it has no steps, unless it is required.
  absl::StatusOr<Steps> ReadSteps(const std::string& key, DType dtype, bool is_required) const;

 private:
  struct Contents;

  explicit ExampleBatch(std::unique_ptr<Contents> contents);

  std::unique_ptr<Contents> contents_;
};

}  // namespace graphtap
