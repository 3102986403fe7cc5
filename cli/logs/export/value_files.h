#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include "graphtap/reader/batch.h"

namespace graphtap {

// Saves images, audio, tensors and graphs as DIRECTORY/RUN/TAG/STEP.EXTENSION. It overwrites
// nothing: a further file for the same step is STEP-2, and so on.
class ValueFiles {
 public:
  explicit ValueFiles(std::string directory) : directory_(std::move(directory)) {}

  // Returns the paths of the files that it wrote. For a value of another kind, it writes none.
  absl::StatusOr<std::vector<std::string>> Save(const Batch& batch, const Value& value);

 private:
  absl::StatusOr<std::string> Write(const std::string& folder, int64_t step,
                                    absl::string_view extension, absl::string_view bytes);

  const std::string directory_;
  absl::flat_hash_map<std::string, std::pair<int64_t, int64_t>> last_step_and_copy_;  // By folder.
};

}  // namespace graphtap
