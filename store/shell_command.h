#pragma once

#include <atomic>
#include <string>

#include <absl/status/statusor.h>

namespace graphtap {

// Runs `command` with /bin/sh, and returns its standard output. It has no input, and our standard
// error. It is killed after a minute, after 1 MiB, or once `cancelled`, which may be null, is set.
absl::StatusOr<std::string> RunShellCommand(const std::string& command,
                                            const std::atomic<bool>* cancelled);

}  // namespace graphtap
