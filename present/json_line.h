#pragma once

#include <span>
#include <string>

#include "graphtap/reader/batch.h"
#include "present/tensor_json.h"

namespace graphtap {

class Json;

// Adds the keys that describe a value to an object that is open.
void AddValue(absl::string_view run, absl::string_view file, const Value& value, TensorForm form,
              Json& json);

// Appends one line of `--format jsonl`. `saved` are the files that an export wrote for the value.
void AppendJsonLine(const Batch& batch, const Value& value, std::string& out,
                    std::span<const std::string> saved = {});

}  // namespace graphtap
