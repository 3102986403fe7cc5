#pragma once

#include <array>
#include <string>

#include "graphtap/reader/batch.h"

namespace graphtap {

// Formats values as lines for people: time, run, step, kind, tag and contents, with control
// characters escaped. Columns widen as they must and stay wide, so that lines stay aligned.
class TextLines {
 public:
  // In a terminal, a very long node name loses its first parts.
  TextLines(bool is_terminal, bool has_color) : is_terminal_(is_terminal), has_color_(has_color) {}

  // Widens the columns for a batch that is yet to be appended.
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

// Returns the number of columns that text takes, counting one for each code point.
size_t DisplayWidth(absl::string_view text);

}  // namespace graphtap
