// Checks which files a graph may touch.
#pragma once

#include "graphtap/runtime/session.h"

namespace graphtap {

absl::Status CheckMayRead(const std::string& path, const SessionOptions& options);
absl::Status CheckMayWrite(const std::string& path, const SessionOptions& options);

}  // namespace graphtap
