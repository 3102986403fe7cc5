#pragma once

#include <span>
#include <string>

#include <absl/status/status.h>

namespace graphtap {

// Makes a directory for a command's output. It must be new or empty, and outside every input, so
// that no input changes and nothing is overwritten.
absl::Status CreateNewDirectory(const std::string& directory, std::span<const std::string> inputs);

}  // namespace graphtap
