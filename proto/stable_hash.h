#pragma once

#include <cstdint>

#include <absl/strings/string_view.h>

namespace graphtap {

// A hash that is the same in every process and every release, as summaries and the sampling of
// requests need. It is FNV-1a, followed by MurmurHash3's finalizer to spread the last bytes' bits.
inline uint64_t StableHash(absl::string_view bytes, uint64_t seed = 0) {
  uint64_t hash = 0xcbf29ce484222325 ^ seed;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  hash = (hash ^ hash >> 33) * 0xff51afd7ed558ccd;
  hash = (hash ^ hash >> 33) * 0xc4ceb9fe1a85ec53;
  return hash ^ hash >> 33;
}

// Whether `id` is among that share of all ids. A larger share has all the ids of a smaller one.
inline bool IsInShare(absl::string_view id, double share, uint64_t seed = 0) {
  return share > 0 && static_cast<double>(StableHash(id, seed) >> 11) < share * 0x1p53;
}

}  // namespace graphtap
