#pragma once

#include <bit>
#include <cstring>
#include <string>

#include <absl/strings/string_view.h>

namespace graphtap {

// Encodes protobuf fields for the records that are written millions of times a second. The caller
// works out each nested message's size first, so no byte is written twice.
class FieldWriter {
 public:
  static constexpr size_t VarintSize(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }
  static constexpr size_t KeySize(int number) { return VarintSize(number << 3); }
  static constexpr size_t BytesSize(int number, size_t size) {
    return KeySize(number) + VarintSize(size) + size;
  }

  // Returns the varint of a sint32.
  static constexpr uint32_t ZigZag(int32_t value) {
    return static_cast<uint32_t>(value) << 1 ^ static_cast<uint32_t>(value >> 31);
  }

  // Appends exactly `size` bytes to `out`, for the calls below to fill.
  FieldWriter(std::string& out, size_t size) {
    out.append(size, '\0');
    at_ = out.data() + out.size() - size;
  }

  void Varint(int number, uint64_t value) {
    PutVarint(number << 3);
    PutVarint(value);
  }

  template <typename T>
  void Fixed(int number, T value) {
    PutVarint(number << 3 | (sizeof(value) == 8 ? kFixed64 : kFixed32));
    Raw({reinterpret_cast<const char*>(&value), sizeof(value)});
  }

  // Starts a length-delimited field. The following calls must write its `size` bytes.
  void Begin(int number, size_t size) {
    PutVarint(number << 3 | kLengthDelimited);
    PutVarint(size);
  }

  void Bytes(int number, absl::string_view bytes) {
    Begin(number, bytes.size());
    Raw(bytes);
  }

  void Raw(absl::string_view bytes) {
    if (!bytes.empty()) std::memcpy(at_, bytes.data(), bytes.size());
    at_ += bytes.size();
  }

 private:
  // Wire types. That of a varint is 0.
  static constexpr int kFixed64 = 1;
  static constexpr int kLengthDelimited = 2;
  static constexpr int kFixed32 = 5;

  void PutVarint(uint64_t value) {
    char* at = at_;
    for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
    *at++ = static_cast<char>(value);
    at_ = at;
  }

  char* at_;
};

}  // namespace graphtap
