#pragma once

#include <string>

#include <absl/strings/string_view.h>

namespace graphtap {

// Appends text as one cell of valid UTF-8. Where a spreadsheet would run it as a formula, an
// apostrophe goes in front.
void AppendCsvText(absl::string_view text, std::string& out);

}  // namespace graphtap
