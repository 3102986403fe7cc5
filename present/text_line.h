#pragma once

#include <array>
#include <string>

#include "graphtap/reader/batch.h"

namespace graphtap {

// Lines for people: time, run, step, kind, tag and contents, with control characters escaped.
// Columns widen as they must and stay wide, so that lines keep in line.
class TextLines {
 public:
  // In a terminal, a very long node name loses its first parts.
  TextLines(bool is_terminal, bool has_color) : is_terminal_(is_terminal), has_color_(has_color) {}

  // Makes room for a batch that is yet to be appended.
  void Measure(const Batch& batch);

  void Append(const Batch& batch, const Value& value, std::string& out);

 private:
  static constexpr size_t kColumns = 4;
  using Cells = std::array<std::string, kColumns>;

  Cells MakeCells(const Batch& batch, const Value& value);
  void Paint(absl::string_view color, absl::string_view text, std::string& out) const;

  const bool is_terminal_;
  const bool has_color_;
  std::array<size_t, kColumns> widths_{0, 3, 6, 12};
};

// An assert, a NaN, a request that failed, or a note of an error, a black box or a loss.
bool IsTrouble(const Value& value);

// The columns that text takes, counting one for each code point.
size_t DisplayWidth(absl::string_view text);

}  // namespace graphtap
