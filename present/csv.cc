#include "present/csv.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "base/text.h"

namespace graphtap {

void AppendCsvText(absl::string_view text, std::string& out) {
  if (!IsValidUtf8(text)) return AppendCsvText(ToValidUtf8(text), out);
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(text);
  const bool is_formula = (!start.empty() && absl::StrContains("=+-@", start[0])) ||
                          absl::StartsWith(text, "\t") || absl::StartsWith(text, "\r");
  // Semicolons and tabs separate cells in some locales.
  const bool needs_quotes = text.find_first_of("\",;\t\r\n") != absl::string_view::npos;
  if (needs_quotes) out += '"';
  if (is_formula) out += '\'';
  out += absl::StrReplaceAll(text, {{"\"", "\"\""}});
  if (needs_quotes) out += '"';
}

}  // namespace graphtap
