// TensorFlow's random bits.
#pragma once

#include <Random123/philox.h>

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
      block_ = r123::Philox4x32()(std::bit_cast<r123::Philox4x32::ctr_type>(counter_++),
                                  std::bit_cast<r123::Philox4x32::key_type>(key_));
      used_ = 0;
    }
    return block_.v[used_++];
  }

  uint64_t Next64() {
    const uint64_t low = Next32();
    return uint64_t{Next32()} << 32 | low;
  }

 private:
  uint64_t key_;
  Counter counter_;
  r123::Philox4x32::ctr_type block_{};
  size_t used_ = block_.size();
};

}  // namespace graphtap
