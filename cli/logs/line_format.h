#pragma once

#include "present/json_line.h"
#include "present/text_line.h"
#include "program/command.h"
#include "program/streams.h"

namespace graphtap {

// The --format of `cat` and `tail`.
class LineFormat {
 public:
  void Declare(Flags& flags) {
    flags.Choice("--format", name_, {"text", "jsonl"}, "How to print each value (text)");
  }

  // A line of JSON does not depend on the lines before it, so copies can format side by side.
  bool is_json() const { return name_ == "jsonl"; }

  Output output() const { return is_json() ? Output::kPlain : Output::kColored; }

  // Widens the text columns to fit the batch.
  void Measure(const Batch& batch) {
    if (!is_json()) text_.Measure(batch);
  }

  void Append(const Batch& batch, const Value& value, std::string& out) {
    if (is_json()) {
      json_.Append(batch, value, out);
    } else {
      text_.Append(batch, value, out);
    }
  }

  void Append(const Batch& batch, std::string& out) {
    Measure(batch);
    for (const Value& value : batch.values) Append(batch, value, out);
  }

 private:
  std::string name_ = "text";
  JsonLines json_;
  TextLines text_{OutputIsTerminal(), OutputHasColor()};
};

}  // namespace graphtap
