// A bundle is a directory with all that it takes to run one recorded step on another machine: the
// part of the model that the step needs, its feeds, and how it ended. docs/format.md lists its
// files.
#pragma once

#include <string>

#include "cli/models/replay/recorded_step.h"

namespace graphtap {

// `spec` is that of the recorded step. `directory` must be new or empty.
absl::Status WriteBundle(const RecordedStep& recorded, const ModelSpec& spec,
                         const std::string& directory);

bool IsBundle(const std::string& path);

// The result names the bundle's own model.
absl::StatusOr<RecordedStep> ReadBundle(const std::string& directory);

}  // namespace graphtap
