// TensorFlow's hashes. Models are trained on their values, so these can never change.
#pragma once

#include <array>
#include <cstdint>

#include <absl/strings/string_view.h>

namespace graphtap {

using HashKey = std::array<uint64_t, 2>;

uint64_t FarmHash(absl::string_view bytes);
uint64_t SipHash(const HashKey& key, absl::string_view bytes);
uint64_t MurmurHash(absl::string_view bytes);

// Combines two hashes into one, which depends on their order.
uint64_t CombineHashes(uint64_t first, uint64_t second);

}  // namespace graphtap
