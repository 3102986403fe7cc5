// A job's infeed, features and outfeed. docs/streaming.md describes each key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/time/time.h>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

class ConfigTable;

struct ColumnConfig {
  enum class Kind : uint8_t {
    kNumeric,
    kNormalized,
    kBucketized,
    kVocabulary,
    kHashed,
    kCrossed,
    kOneHot,
  };

  std::string name;
  Kind kind = Kind::kNumeric;
  std::vector<std::string> inputs;  // Other columns, or fields of the data.

  // For a field that it reads itself.
  std::optional<Tensor> fallback;
  std::optional<Shape> shape;

  double mean = 0;
  double stddev = 1;
  std::vector<double> boundaries;
  std::vector<std::string> vocabulary;
  std::string vocabulary_file;
  int64_t buckets = 0;  // For hashes. A vocabulary's unknown words go there too.
};

struct CsvOptions {
  std::optional<char> separator;
  std::optional<char> decimal_mark;
};

struct InfeedConfig {
  enum class Format : uint8_t { kTfRecord, kCsv, kNpy };

  struct Feed {
    std::string tensor;
    std::vector<std::string> columns;  // Several are laid side by side.
  };

  bool has_data() const { return !files.empty() || !arrays.empty(); }

  std::vector<std::string> files;                           // Shell patterns.
  std::vector<std::pair<std::string, std::string>> arrays;  // Or a field's name and its .npy file.
  std::string directory;                                    // The config file's.
  std::optional<Format> format;
  CsvOptions csv;
  bool follow = false;
  int64_t epochs = 1;
  int64_t batch_size = 32;
  bool drop_remainder = false;
  bool skip_bad_rows = false;
  int64_t prefetch = 4;
  absl::Duration delay;
  std::vector<ColumnConfig> columns;
  std::vector<Feed> feeds;
  std::vector<std::string> enqueue;  // Nodes that take the feeds, in place of the step.
};

struct OutfeedConfig {
  absl::Duration delay;
  std::vector<std::string> dequeue;  // Tensors to fetch and record after each step.
};

// Both take the job's table.
absl::StatusOr<std::optional<InfeedConfig>> ReadInfeed(ConfigTable& job);
absl::StatusOr<std::optional<OutfeedConfig>> ReadOutfeed(ConfigTable& job);

}  // namespace graphtap
