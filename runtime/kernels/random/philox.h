// TensorFlow's random bits.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace graphtap {

// Philox4x32-10. Block n of the stream is the counter plus n, enciphered with the key.
class Philox {
 public:
  using Counter = __uint128_t;

  static Counter MakeCounter(uint64_t low, uint64_t high) { return Counter{high} << 64 | low; }

  Philox(uint64_t key, Counter counter) : key_(key), counter_(counter) {}

  // Returns the stream with which a stateless op starts. The seeds are scrambled, so that near ones
  // are unrelated.
  static Philox FromSeeds(uint64_t first, uint64_t second) {
    Philox scrambler(0x02461e293ec8f720, MakeCounter(first, second));
    const uint64_t key = scrambler.Next64();
    return {key, MakeCounter(0, scrambler.Next64())};
  }

  uint64_t key() const { return key_; }
  Counter counter() const { return counter_; }

  // Returns the stream that starts so many blocks later.
  Philox Skipping(uint64_t blocks) const { return {key_, counter_ + blocks}; }

  uint32_t Next32() {
    if (used_ == block_.size()) {
      block_ = Encipher(counter_++);
      used_ = 0;
    }
    return block_[used_++];
  }

  uint64_t Next64() {
    const uint64_t low = Next32();
    return uint64_t{Next32()} << 32 | low;
  }

 private:
  using Block = std::array<uint32_t, 4>;

  // The multipliers and the key's increments are those of Salmon and others, "Parallel Random
  // Numbers: As Easy as 1, 2, 3".
  Block Encipher(Counter counter) const {
    auto words = std::bit_cast<Block>(counter);
    auto key = std::bit_cast<std::array<uint32_t, 2>>(key_);
    for (int round = 0; round < 10; ++round) {
      const uint64_t first = words[0] * uint64_t{0xd2511f53};
      const uint64_t second = words[2] * uint64_t{0xcd9e8d57};
      words = {
          static_cast<uint32_t>(second >> 32) ^ words[1] ^ key[0], static_cast<uint32_t>(second),
          static_cast<uint32_t>(first >> 32) ^ words[3] ^ key[1], static_cast<uint32_t>(first)};
      key[0] += 0x9e3779b9;
      key[1] += 0xbb67ae85;
    }
    return words;
  }

  uint64_t key_;
  Counter counter_;
  Block block_{};
  size_t used_ = block_.size();
};

}  // namespace graphtap
