// Tables in text files, with one entry on each line.
#pragma once

#include "graphtap/runtime/graph.h"

namespace graphtap {

struct VocabularyFormat {
  static constexpr int64_t kLineNumber = -1;
  static constexpr int64_t kWholeLine = -2;

  // From the attributes of InitializeTableFromTextFileV2.
  static absl::StatusOr<VocabularyFormat> Of(const Node& node);

  // The keys or the values. `column` counts from 0, or is one of the two constants.
  absl::StatusOr<Tensor> ReadColumn(std::span<const absl::string_view> lines, int64_t column,
                                    DType dtype) const;

  // A line may end in CRLF. A byte order mark is no part of the first.
  absl::StatusOr<std::vector<absl::string_view>> SplitLines(absl::string_view contents) const;

  int64_t key_column;
  int64_t value_column;
  int64_t line_count;  // -1 for all of them.
  int64_t offset;      // Added to line numbers and, as in TensorFlow, to int32 fields.
  char delimiter;
};

}  // namespace graphtap
