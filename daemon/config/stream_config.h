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

  // These two apply to a column that reads a field of the data itself.
  std::optional<Tensor> fallback;
  std::optional<Shape> shape;

  double mean = 0;
  double stddev = 1;
  std::vector<double> boundaries;
  std::vector<std::string> vocabulary;
  std::string vocabulary_file;
  int64_t buckets = 0;  // How many ids a hash, or a vocabulary's unknown words, can give.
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
  std::string directory;                                    // The config file's directory.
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

// Both take the job's whole table, and return nothing if it has no such section.
absl::StatusOr<std::optional<InfeedConfig>> ReadInfeed(ConfigTable& job);
absl::StatusOr<std::optional<OutfeedConfig>> ReadOutfeed(ConfigTable& job);

}  // namespace graphtap
