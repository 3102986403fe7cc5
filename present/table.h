#pragma once

#include <string>
#include <vector>

#include <absl/strings/string_view.h>

namespace graphtap {

// Appends indented rows in columns, with control characters escaped. `alignment` has an 'l' or an
// 'r' for each column.
void AppendTable(std::vector<std::vector<std::string>> rows, absl::string_view alignment,
                 std::string& out);

}  // namespace graphtap
