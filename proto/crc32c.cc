#include "proto/crc32c.h"

#include <algorithm>
#include <bit>

#include <isa-l/crc.h>

namespace graphtap {
namespace {

static_assert(std::endian::native == std::endian::little, "the formats are read in place");

// Multiplies polynomials modulo Castagnoli's. The top bit is the constant term.
uint32_t Multiply(uint32_t a, uint32_t b) {
  constexpr uint32_t kPolynomial = 0x82f63b78;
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

}  // namespace graphtap
