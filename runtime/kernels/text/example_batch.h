#pragma once

#include <absl/strings/string_view.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// Serialized tf.train.Example records, parsed so that they can be read by feature.
class ExampleBatch {
 public:
  // `names` is empty, or names each record for errors. It must outlive the batch.
  static absl::StatusOr<ExampleBatch> Parse(std::span<const std::string> records,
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

 private:
  struct Contents;

  explicit ExampleBatch(std::unique_ptr<Contents> contents);

  std::unique_ptr<Contents> contents_;
};

}  // namespace graphtap
