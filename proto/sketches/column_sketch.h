#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "proto/sketches/quantile_sketch.h"
#include "proto/sketches/value_counts.h"

namespace graphtap {

// A column is all of a tensor, or one place on its last axis, or a feature of a tf.Example.
using ColumnName = std::variant<std::monostate, int, std::string>;

// Nothing is stored of the values of a tensor with fewer rows, or of a column with fewer samples.
inline constexpr uint64_t kMinProfiledRows = 20;

// Each number or word that is stored stands for at least this many.
inline constexpr uint64_t kMinProfiledGroup = 5;

// What is known of one column's values; profile.proto describes the fields. Not thread-safe.
struct ColumnSketch {
  static ColumnName NameOf(const proto::ColumnSketch& stored);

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
};

}  // namespace graphtap
