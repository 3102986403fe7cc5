// Running a recorded step again. Both print what they find.
#pragma once

#include "cli/models/replay/recorded_step.h"

namespace graphtap {

// ABORTED if it did not do as it did then. `out` is as for `graphtap run`.
absl::Status ReplayStep(const RecordedStep& recorded, const ModelSpec& spec,
                        const std::string& out);

// Runs it on `spec`'s model and on `other`, and names the first tensor that differs. Returns
// whether both gave the same outputs, or both failed with the same code.
absl::StatusOr<bool> CompareVersions(const proto::BlackBox& box, ModelSpec spec,
                                     const std::string& other);

}  // namespace graphtap
