#pragma once

#include <string>
#include <vector>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

namespace graphtap {

// Turns a failure's `source` and `trace`, as a record stores them, into lines for people.
inline std::vector<std::string> SourceAndTraceLines(absl::string_view source,
                                                    absl::string_view trace) {
  std::vector<std::string> lines = absl::StrSplit(trace, '\n', absl::SkipEmpty());
  if (!source.empty())
    lines.insert(lines.begin(), "at " + absl::StrReplaceAll(source, {{"\n", ": "}}));
  return lines;
}

}  // namespace graphtap
