#include "http/request_id.h"

#include <algorithm>
#include <atomic>
#include <random>

#include <absl/strings/ascii.h>

#include "base/status.h"

namespace graphtap {

absl::Status CheckRequestId(absl::string_view id) {
  if (id.size() <= kMaxRequestIdBytes && std::ranges::all_of(id, absl::ascii_isprint))
    return absl::OkStatus();
  return InvalidArgument("X-Request-Id must be at most ", kMaxRequestIdBytes,
                         " printable ASCII characters.");
}

std::string NewRequestId() {
  static const uint64_t prefix = [] {
    std::random_device random;
    return uint64_t{random()} << 32 | random();
  }();
  static std::atomic<uint64_t> count = 0;
  return absl::StrCat(absl::Hex(prefix, absl::kZeroPad16), "-", ++count);
}

}  // namespace graphtap
