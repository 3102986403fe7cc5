// What TensorFlow Serving's status and metadata calls report, over REST and gRPC alike.
#pragma once

#include "daemon/protocols/catalog.h"

namespace graphtap {

using NumberedStates = std::vector<std::pair<int64_t, VersionState>>;

// Returns the chosen version's state, or with no choice, that of each version, newest first.
absl::StatusOr<NumberedStates> FindVersionStates(const Catalog& catalog, const std::string& model,
                                                 const VersionChoice& choice);

// Returns "LOADING", "AVAILABLE" or "END".
const char* PhaseName(VersionState::Phase phase);

absl::StatusOr<std::shared_ptr<Version>> FindServable(const Catalog& catalog,
                                                      const std::string& model,
                                                      const VersionChoice& choice);

}  // namespace graphtap
