#pragma once

#include <cstdint>
#include <cstring>

#include <absl/strings/string_view.h>

namespace graphtap {

// Reads a little-endian value at any alignment.
template <typename T>
T Load(const char* bytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof(value));
  return value;
}

// ISA-L's version of Crc32c, which picks the best instructions that the processor has.
uint32_t BulkCrc32c(absl::string_view data, uint32_t crc);

// Returns the CRC32C of `data`, continuing from the `crc` of the bytes before it.
inline uint32_t Crc32c(absl::string_view data, uint32_t crc = 0) {
#ifdef __x86_64__
  // Most records are so short that the call into ISA-L costs more than the sum. This is assembly
  // because the intrinsics cannot be inlined into code that is built without -msse4.2.
  constexpr size_t kBulkBytes = 256;
  if (data.size() < kBulkBytes && __builtin_cpu_supports("sse4.2")) {
    uint64_t wide = ~crc;
    const char* at = data.data();
    for (size_t words = data.size() / 8; words > 0; --words, at += 8) {
      asm("crc32q %1, %0" : "+r"(wide) : "r"(Load<uint64_t>(at)));
    }
    auto state = static_cast<uint32_t>(wide);
    if ((data.size() & 4) != 0) {
      asm("crc32l %1, %0" : "+r"(state) : "r"(Load<uint32_t>(at)));
      at += 4;
    }
    if ((data.size() & 2) != 0) {
      asm("crc32w %1, %0" : "+r"(state) : "r"(Load<uint16_t>(at)));
      at += 2;
    }
    if ((data.size() & 1) != 0) asm("crc32b %1, %0" : "+r"(state) : "r"(*at));
    return ~state;
  }
#endif
  return BulkCrc32c(data, crc);
}

// Returns the CRC32C of the last `length` bytes of some data, given the CRC32C of the `whole` and
// of the `prefix` before those bytes. Takes time logarithmic in `length`.
uint32_t Crc32cOfSuffix(uint32_t whole, uint32_t prefix, uint64_t length);

// Returns the four bytes that give `before`, themselves and `after` the CRC32C `crc`.
uint32_t SolveCrc32c(absl::string_view before, absl::string_view after, uint32_t crc);

}  // namespace graphtap
