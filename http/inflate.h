#pragma once

#include <string>

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>

namespace graphtap {

// Decompresses a body in gzip's format, or in zlib's, which HTTP and gRPC call "deflate". Fails
// with OUT_OF_RANGE as soon as the result passes `max_bytes`.
absl::StatusOr<std::string> Inflate(absl::string_view compressed, uint64_t max_bytes);

}  // namespace graphtap
