#pragma once

#include <cmath>
#include <span>
#include <string>

#include "base/name_table.h"
#include "graphtap/reader/batch.h"
#include "present/tensor_json.h"

namespace graphtap {

class Json;

// Adds the keys that describe a value to an object that is open.
void AddValue(absl::string_view run, absl::string_view file, const Value& value, TensorForm form,
              Json& json);

// Formats `--format jsonl`. Most of a scalar's line is the same as in the lines before, so it
// reuses that text.
class JsonLines {
 public:
  // `saved` are the files that an export wrote for the value.
  void Append(const Batch& batch, const Value& value, std::string& out,
              std::span<const std::string> saved = {});

 private:
  void AppendScalar(const Batch& batch, const Value& value, std::string& out);

  std::string run_;
  std::string file_;
  std::string before_offset_;
  int64_t step_ = 0;
  double wall_time_ = NAN;
  std::string stamp_;
  NameTable<std::string> before_value_;  // By tag.
};

}  // namespace graphtap
