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

  // Appends exactly `size` bytes to `out`, for the calls below to fill.
  FieldWriter(std::string& out, size_t size) {
    out.append(size, '\0');
    at_ = out.data() + out.size() - size;
  }

  void Varint(int number, uint64_t value) {
    Put(number << 3);
    Put(value);
  }

  template <typename T>
  void Fixed(int number, T value) {
    Put(number << 3 | (sizeof(value) == 8 ? 1 : 5));
    Raw({reinterpret_cast<const char*>(&value), sizeof(value)});
  }

  // The next `size` bytes are the field's.
  void Begin(int number, size_t size) {
    Put(number << 3 | 2);
    Put(size);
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
  void Put(uint64_t value) {
    char* at = at_;
    for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
    *at++ = static_cast<char>(value);
    at_ = at;
  }

  char* at_;
};

}  // namespace graphtap
