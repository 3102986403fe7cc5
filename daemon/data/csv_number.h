// Numbers as spreadsheets write them.
#pragma once

#include <optional>
#include <string>

#include "graphtap/runtime/tensor.h"

namespace graphtap {

// How one column writes its numbers.
struct NumberStyle {
  std::optional<char> decimal_mark;
  char separator = ',';
  std::string unit;  // A currency's sign, "%" or nothing.
};

// Returns the decimal mark, '.' or ',', if `text` is a number that can be read in only one way.
std::optional<char> DecimalMarkShownBy(absl::string_view text);

// Returns the unit, which may be empty, if `text` is a number other than zero.
std::optional<std::string> UnitShownBy(absl::string_view text);

// Returns an int64 if `text` is written as one and a double if not, or no value if it is empty or a
// word such as "NA". Without a mark, "1,234" is refused as ambiguous. So is "1.234" between
// semicolons, which are what a spreadsheet writes where the comma marks decimals. So is another
// unit than the column's, though a currency's sign may be left out.
absl::StatusOr<Tensor> ParseCsvNumber(absl::string_view text, const NumberStyle& style);

}  // namespace graphtap
