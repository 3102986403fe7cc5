#include "runtime/kernels/text/hashes.h"

#include <bit>

#include "proto/crc32c.h"

namespace graphtap {
namespace {

// The steps of MurmurHash64A.
constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;

uint64_t Fold(uint64_t value) { return value ^ (value >> 47); }
uint64_t Absorb(uint64_t hash, uint64_t word) {
  return (hash ^ (Fold(word * kMultiplier) * kMultiplier)) * kMultiplier;
}
uint64_t Finish(uint64_t hash) { return Fold(Fold(hash) * kMultiplier); }

// Returns fewer than eight bytes as a little-endian number.
uint64_t LoadTail(absl::string_view bytes) {
  uint64_t tail = 0;
  bytes.copy(reinterpret_cast<char*>(&tail), bytes.size());
  return tail;
}

// The state of SipHash-2-4, as Aumasson and Bernstein's paper defines it.
class SipState {
 public:
  explicit SipState(const HashKey& key)
      : v_{key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d, key[0] ^ 0x6c7967656e657261,
           key[1] ^ 0x7465646279746573} {}

  void AddWord(uint64_t word) {
    v_[3] ^= word;
    RunRounds(2);
    v_[0] ^= word;
  }

  uint64_t Digest() {
    v_[2] ^= 0xff;
    RunRounds(4);
    return v_[0] ^ v_[1] ^ v_[2] ^ v_[3];
  }

 private:
  void RunRounds(int count) {
    const auto add_rotate_xor = [](uint64_t& sum, uint64_t& other, int bits) {
      sum += other;
      other = std::rotl(other, bits) ^ sum;
    };
    for (int round = 0; round < count; ++round) {
      add_rotate_xor(v_[0], v_[1], 13);
      add_rotate_xor(v_[2], v_[3], 16);
      v_[0] = std::rotl(v_[0], 32);
      add_rotate_xor(v_[2], v_[1], 17);
      add_rotate_xor(v_[0], v_[3], 21);
      v_[2] = std::rotl(v_[2], 32);
    }
  }

  std::array<uint64_t, 4> v_;
};

}  // namespace

uint64_t SipHash(const HashKey& key, absl::string_view bytes) {
  const uint64_t size_byte = uint64_t{bytes.size()} << 56;
  SipState state(key);
  for (; bytes.size() >= sizeof(uint64_t); bytes.remove_prefix(sizeof(uint64_t)))
    state.AddWord(Load<uint64_t>(bytes.data()));
  state.AddWord(LoadTail(bytes) | size_byte);
  return state.Digest();
}

uint64_t MurmurHash(absl::string_view bytes) {
  constexpr uint64_t kSeed = 0xdecafcaffe;
  uint64_t hash = kSeed ^ (bytes.size() * kMultiplier);
  for (; bytes.size() >= sizeof(hash); bytes.remove_prefix(sizeof(hash))) {
    hash = Absorb(hash, Load<uint64_t>(bytes.data()));
  }
  if (bytes.empty()) return Finish(hash);
  return Finish((hash ^ LoadTail(bytes)) * kMultiplier);
}

uint64_t CombineHashes(uint64_t first, uint64_t second) {
  return Finish(Absorb(first ^ kMultiplier, second));
}

}  // namespace graphtap
