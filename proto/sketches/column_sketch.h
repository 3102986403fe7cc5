#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include <absl/container/flat_hash_set.h>

#include "proto/sketches/quantile_sketch.h"
#include "proto/sketches/value_counts.h"

namespace graphtap {

// A column is all of a tensor, or one place on its last axis, or a feature of a tf.Example.
using ColumnName = std::variant<std::monostate, int, std::string>;

// Nothing is stored of the values of a tensor with fewer rows, or of a column with fewer samples.
inline constexpr uint64_t kMinProfiledRows = 20;

// Each number or word that is stored stands for at least this many.
inline constexpr uint64_t kMinProfiledGroup = 5;

// Tells which values a step has had before. Until it is given a step, none has.
class RepeatFinder {
 public:
  void SetStep(uint64_t step);
  bool IsNew(uint64_t key);

 private:
  std::optional<uint64_t> step_;
  std::optional<uint64_t> first_;  // Most steps have one value for a column, and need no set.
  absl::flat_hash_set<uint64_t> others_;
};

// What is known of one column's values; profile.proto describes the fields. Not thread-safe.
struct ColumnSketch {
  static ColumnName NameOf(const proto::ColumnSketch& stored);

  // Says which step the next samples are of. A value that a step repeats, such as one caller's id
  // in each row, then counts only once towards kMinProfiledGroup.
  void SetStep(uint64_t step) { repeats.SetStep(step); }

  // Each takes a sample that stands for `sample_weight` values.
  void AddNumber(double number, double sample_weight);
  void AddInteger(double number, uint64_t bits, double sample_weight);
  void AddWord(absl::string_view word, double sample_weight, bool keeps_text);

  void Merge(const proto::ColumnSketch& stored);
  void Store(const ColumnName& name, proto::ColumnSketch& stored);

  uint64_t samples = 0;
  double weight = 0;
  double nonfinite = 0;
  double empty = 0;
  double examples = 0;
  bool has_words = false;
  QuantileSketch numbers;
  ValueCounts counts;
  RepeatFinder repeats;
};

}  // namespace graphtap
