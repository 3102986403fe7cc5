// Runs a recorded step again. Both functions print what they find.
#pragma once

#include "cli/models/replay/recorded_step.h"

namespace graphtap {

// Returns ABORTED if the step does not do what it did when it was recorded. `out` is as for
// `graphtap run`.
absl::Status ReplayStep(const RecordedStep& recorded, const ModelSpec& spec,
                        const std::string& out);

// Runs the step on `spec`'s model and on `other`, and names the first tensor that differs. Returns
// whether both gave the same outputs, or both failed with the same code.
absl::StatusOr<bool> CompareVersions(const proto::BlackBox& box, ModelSpec spec,
                                     const std::string& other);

}  // namespace graphtap
