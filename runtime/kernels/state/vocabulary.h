// Reads vocabulary files, for a graph's tables and for a job's features.
//
// A file has one entry on each line. An empty line is refused, unless it is after the last entry.
// Lines may end in CRLF, and a byte order mark is not part of the first one.
#pragma once

#include "graphtap/runtime/graph.h"

namespace graphtap {

// Returns the words of a feature's vocabulary file, which must be UTF-8. People type these files,
// so the spaces around a word are dropped, and a lone CR ends a line too.
absl::StatusOr<std::vector<std::string>> ReadFeatureVocabulary(const std::string& path);

// Says how a file fills a table. As in TensorFlow, spaces and a lone CR are part of an entry.
struct VocabularyFormat {
  // A column counts from 0, or is one of these.
  static constexpr int64_t kLineNumber = -1;
  static constexpr int64_t kWholeLine = -2;

  // Reads the attributes of an InitializeTableFromTextFileV2 node.
  static absl::StatusOr<VocabularyFormat> Of(const Node& node);

  // Returns the keys and the values in a file's `contents`.
  absl::StatusOr<std::pair<Tensor, Tensor>> Parse(absl::string_view contents, DType key_dtype,
                                                  DType value_dtype) const;

  int64_t key_column;
  int64_t value_column;
  int64_t entry_count;  // How many entries to read, or -1 for all of them.
  int64_t offset;       // It is added to ids and, as in TensorFlow, to int32 fields.
  char delimiter;
};

}  // namespace graphtap
