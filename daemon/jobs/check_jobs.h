#pragma once

#include "daemon/config/config.h"

namespace graphtap {

// Loads every job's model, as `graphtapd --check` does. It touches no run.
absl::Status CheckJobs(const Config& config);

}  // namespace graphtap
