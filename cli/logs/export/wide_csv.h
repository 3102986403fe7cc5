// Writes scalars as CSV with a row for each run and step, and a column for each tag.
#pragma once

#include <string>

#include "graphtap/reader/wide_rows.h"

namespace graphtap {

// Sorts the columns too.
absl::Status WriteWideHeader(WideColumns& columns);

// Takes one run's rows out of `rows`.
absl::Status WriteWideRows(const std::string& run, const WideColumns& columns, WideRows& rows);

}  // namespace graphtap
