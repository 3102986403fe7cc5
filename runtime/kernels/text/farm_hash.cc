// FarmHash's Fingerprint64, whose values are fixed for good. It has one recipe for each range of
// lengths. The constants and rotations have no meaning beyond being the ones that it uses.

#include <bit>

#include "proto/crc32c.h"
#include "runtime/kernels/text/hashes.h"

namespace graphtap {
namespace {

constexpr uint64_t kPrimeA = 0xc3a5c85c97cb3127;
constexpr uint64_t kPrimeB = 0xb492b66fbe98f273;
constexpr uint64_t kPrimeC = 0x9ae16a3b2f90404f;
constexpr size_t kFarmBlockBytes = 64;

using std::rotr;

uint64_t Word(const char* at) { return Load<uint64_t>(at); }
uint64_t FoldHigh(uint64_t value) { return value ^ (value >> 47); }

uint64_t MixPair(uint64_t first, uint64_t second, uint64_t factor) {
  return FoldHigh((second ^ FoldHigh((first ^ second) * factor)) * factor) * factor;
}

uint64_t FactorFor(size_t size) { return kPrimeC + 2 * size; }

uint64_t HashUpTo16(const char* at, size_t size) {
  const uint64_t factor = FactorFor(size);
  if (size >= 8) {
    const uint64_t head = Word(at) + kPrimeC;
    const uint64_t tail = Word(at + size - 8);
    return MixPair(rotr(tail, 37) * factor + head, (rotr(head, 25) + tail) * factor, factor);
  }
  if (size >= 4)
    return MixPair(size + (uint64_t{Load<uint32_t>(at)} << 3), Load<uint32_t>(at + size - 4),
                   factor);
  if (size == 0) return kPrimeC;
  const auto byte = [at](size_t index) { return uint64_t{static_cast<uint8_t>(at[index])}; };
  const uint64_t front = byte(0) + (byte(size / 2) << 8);
  const uint64_t back = size + (byte(size - 1) << 2);
  return FoldHigh(front * kPrimeC ^ back * kPrimeA) * kPrimeC;
}

uint64_t HashUpTo64(const char* at, size_t size) {
  const uint64_t factor = FactorFor(size);
  const char* const end = at + size;
  const auto spread = [](uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    return rotr(a + b, 43) + rotr(c, 30) + d;
  };
  const uint64_t first = Word(at) * (size <= 32 ? kPrimeB : kPrimeC);
  const uint64_t second = Word(at + 8);
  const uint64_t last = Word(end - 8) * factor;
  const uint64_t outer = spread(first, second, last, Word(end - 16) * kPrimeC);
  const uint64_t hash = MixPair(outer, first + rotr(second + kPrimeC, 18) + last, factor);
  if (size <= 32) return hash;

  const uint64_t third = Word(at + 16) * factor;
  const uint64_t fourth = Word(at + 24);
  const uint64_t inner = (outer + Word(end - 32)) * factor;
  return MixPair(spread(third, fourth, inner, (hash + Word(end - 24)) * factor),
                 third + rotr(fourth + first, 18) + inner, factor);
}

// The state for longer input, which is read in blocks of 64 bytes.
class FarmState {
 public:
  explicit FarmState(uint64_t first_word)
      : x_(kSeed * kPrimeC + first_word), z_(FoldHigh(y_ * kPrimeC + kOffset) * kPrimeC) {}

  void AddBlock(const char* block) { Mix(block, kPrimeB, 1); }

  // The last block ends where the input does, so it may overlap the one before.
  uint64_t Finish(const char* last_block, size_t size) {
    const uint64_t factor = kPrimeB + 2 * (z_ & 0xff);
    back_.low += (size - 1) % kFarmBlockBytes;
    front_.low += back_.low;
    back_.low += front_.low;
    Mix(last_block, factor, 9);
    return MixPair(MixPair(front_.low, back_.low, factor) + FoldHigh(y_) * kPrimeA + z_,
                   MixPair(front_.high, back_.high, factor) + x_, factor);
  }

 private:
  static constexpr uint64_t kSeed = 81;
  static constexpr uint64_t kOffset = 113;

  struct Digest {
    uint64_t low = 0;
    uint64_t high = 0;
  };

  static Digest DigestHalf(const char* half, uint64_t low_seed, uint64_t high_seed) {
    const uint64_t start = low_seed + Word(half);
    const uint64_t sum = start + Word(half + 8) + Word(half + 16);
    const uint64_t last = Word(half + 24);
    return {sum + last, rotr(high_seed + start + last, 21) + rotr(sum, 44) + start};
  }

  void Mix(const char* block, uint64_t factor, uint64_t weight) {
    x_ = (rotr(x_ + y_ + front_.low + Word(block + 8), 37) * factor) ^ (back_.high * weight);
    y_ = rotr(y_ + front_.high + Word(block + 48), 42) * factor + front_.low * weight +
         Word(block + 40);
    z_ = rotr(z_ + back_.low, 33) * factor;
    front_ = DigestHalf(block, front_.high * factor, x_ + back_.low);
    back_ = DigestHalf(block + 32, z_ + back_.high, y_ + Word(block + 16));
    std::swap(x_, z_);
  }

  uint64_t x_;
  uint64_t y_ = kSeed * kPrimeB + kOffset;
  uint64_t z_;
  Digest front_;  // Of the first half of each block.
  Digest back_;
};

}  // namespace

uint64_t FarmHash(absl::string_view bytes) {
  const char* const start = bytes.data();
  const size_t size = bytes.size();
  if (size <= 16) return HashUpTo16(start, size);
  if (size <= kFarmBlockBytes) return HashUpTo64(start, size);
  FarmState state(Word(start));
  for (size_t at = 0; at + kFarmBlockBytes < size; at += kFarmBlockBytes)
    state.AddBlock(start + at);
  return state.Finish(start + size - kFarmBlockBytes, size);
}

}  // namespace graphtap
