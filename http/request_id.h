#pragma once

#include <string>

#include <absl/status/status.h>
#include <absl/strings/string_view.h>

namespace graphtap {

inline constexpr size_t kMaxRequestIdBytes = 128;

// Fails unless a caller's id is short, and is safe to send back in a header.
absl::Status CheckRequestId(absl::string_view id);

// Returns an id that no other request has had, in this process or any other. Thread-safe.
std::string NewRequestId();

}  // namespace graphtap
