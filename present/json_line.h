#pragma once

#include <span>
#include <string>

#include "graphtap/reader/batch.h"

namespace graphtap {

class Json;

// The keys and values that stand for a value, for an object that is open.
void AddValue(absl::string_view run, absl::string_view file, const Value& value, Json& json);

// One line of `--format jsonl`. `saved` are the files that an export wrote for the value.
void AppendJsonLine(const Batch& batch, const Value& value, std::string& out,
                    std::span<const std::string> saved = {});

}  // namespace graphtap
