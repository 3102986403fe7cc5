#pragma once

#include <map>
#include <string>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "graphtap/reader/queries.h"

namespace graphtap {

inline constexpr size_t kMaxTagMeans = 32;

// What the values of one tag in one run come to.
struct TagStats {
  // These two leave `means` alone. `later` is of values that follow these in the files.
  void Add(const Value& value);
  void Append(const TagStats& later);

  Value last;             // The last value, without its strings.
  std::string last_text;  // The start of its text.
  int64_t first_step = 0;
  uint64_t count = 0;
  uint64_t bytes = 0;

  // The means of its scalars over up to kMaxTagMeans ranges of steps, which are equally wide. A
  // range that has a NaN or an infinity gives NaN.
  std::vector<double> means;
};

// Returns the stats of each tag, of the values that pass the filter. It reads only the files whose
// summaries cannot answer. `on_batch` sees each batch, for its notices.
absl::StatusOr<std::map<std::string, TagStats>> CountTags(
    const LogRun& run, ReadOptions options, absl::FunctionRef<void(const Batch&)> on_batch);

}  // namespace graphtap
