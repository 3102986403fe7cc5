#include "proto/crc32c.h"

#include <algorithm>
#include <bit>

#include <isa-l/crc.h>

namespace graphtap {
namespace {

static_assert(std::endian::native == std::endian::little, "the formats are read in place");

constexpr uint32_t kPolynomial = 0x82f63b78;

// Multiplies polynomials modulo Castagnoli's. The top bit is the constant term.
uint32_t Multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    if ((a >> 31) != 0) product ^= b;
    b = (b >> 1) ^ ((b & 1) * kPolynomial);
  }
  return product;
}

}  // namespace

uint32_t BulkCrc32c(absl::string_view data, uint32_t crc) {
  constexpr size_t kMaxCall = size_t{1} << 30;  // The length is an int.
  uint32_t state = ~crc;
  while (!data.empty()) {
    const size_t size = std::min(data.size(), kMaxCall);
    // ISA-L only reads the buffer, but does not say const.
    auto* const bytes = reinterpret_cast<unsigned char*>(const_cast<char*>(data.data()));
    state = crc32_iscsi(bytes, static_cast<int>(size), state);
    data.remove_prefix(size);
  }
  return ~state;
}

uint32_t Crc32cOfSuffix(uint32_t whole, uint32_t prefix, uint64_t length) {
  // crc(AB) = crc(A) * x^(8 * |B|) + crc(B)
  for (uint32_t power = uint32_t{1} << (31 - 8); length != 0; length >>= 1) {
    if ((length & 1) != 0) prefix = Multiply(prefix, power);
    power = Multiply(power, power);
  }
  return whole ^ prefix;
}

uint32_t SolveCrc32c(absl::string_view before, absl::string_view after, uint32_t crc) {
  // The register is run backwards from the end. Its top bit says whether a shift took in the
  // polynomial.
  uint32_t state = ~crc;
  const auto unshift = [&](int bits) {
    for (int i = 0; i < bits; ++i)
      state = (state >> 31) != 0 ? (state ^ kPolynomial) << 1 | 1 : state << 1;
  };
  for (size_t i = after.size(); i-- > 0;) {
    unshift(8);
    state ^= static_cast<uint8_t>(after[i]);
  }
  unshift(32);
  return state ^ ~Crc32c(before);
}

}  // namespace graphtap
