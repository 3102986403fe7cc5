// The headers that a request's records keep: W3C's traceparent, and those that the job names.
#pragma once

#include <span>
#include <string>

#include <absl/strings/string_view.h>

namespace graphtap {

inline constexpr size_t kMaxRecordedHeaders = 16;
inline constexpr size_t kMaxRecordedHeaderBytes = 256;  // A longer value is cut.

// Returns the 32 digits of the trace id in a traceparent, or "" if that is not valid.
absl::string_view TraceIdOf(absl::string_view traceparent);

// Returns a serialized RequestContext, which is empty if there is nothing to keep. `lines` has
// "NAME:VALUE\n" for each header that was sent, and the `wanted` names are in lower case.
std::string EncodeRequestContext(absl::string_view lines, std::span<const std::string> wanted);

}  // namespace graphtap
