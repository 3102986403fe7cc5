#pragma once

#include <cstdint>
#include <string>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace graphtap {

inline constexpr uint64_t kKiB = uint64_t{1} << 10;
inline constexpr uint64_t kMiB = uint64_t{1} << 20;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;

// Reads "4096", "64MiB" or "1.5 GB", in any letter case.
absl::StatusOr<uint64_t> ParseBytes(absl::string_view text);

// Reads "100ms", "1h 30m" or "7d". Never negative or infinite.
absl::StatusOr<absl::Duration> ParseDuration(absl::string_view text);

// "512 B", "64 MiB", "1.5 GiB".
std::string FormatBytes(uint64_t bytes);

}  // namespace graphtap
