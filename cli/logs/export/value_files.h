#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include "graphtap/reader/batch.h"
#include "graphtap/reader/contents.h"

namespace graphtap {

// Saves images, audio, tensors and graphs as DIRECTORY/RUN/TAG/STEP.EXTENSION. It overwrites
// nothing: a further file for the same step is STEP-2, and so on. A payload gets a folder of its
// own, named after its request's id or else its step.
class ValueFiles {
 public:
  explicit ValueFiles(std::string directory) : directory_(std::move(directory)) {}

  // Returns the paths of the files that it wrote. For a value of another kind, it writes none.
  absl::StatusOr<std::vector<std::string>> Save(const Batch& batch, const Value& value);

 private:
  absl::StatusOr<std::vector<std::string>> SavePayload(const Batch& batch, const Value& value,
                                                       const Payload& payload);
  std::string FolderOf(const Batch& batch, const Value& value) const;
  absl::StatusOr<std::string> Write(const std::string& folder, const std::string& stem,
                                    absl::string_view extension, absl::string_view bytes);

  const std::string directory_;
  absl::flat_hash_map<std::string, std::pair<std::string, int64_t>>
      last_stem_and_copy_;                                    // By folder.
  absl::flat_hash_map<std::string, int64_t> payload_copies_;  // By the first folder of an id.
  bool has_met_no_payload_ = false;
};

}  // namespace graphtap
