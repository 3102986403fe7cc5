#pragma once

#include <span>
#include <string>

#include <absl/status/status.h>

namespace graphtap {

// Writes serialized profiles as a new record file, which `drift --baseline` reads like any log.
absl::Status WriteBaselineFile(const std::string& path, std::span<const std::string> profiles);

}  // namespace graphtap
