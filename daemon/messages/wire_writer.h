#pragma once

#include <limits>
#include <string>

#include <absl/status/status.h>

#include "proto/wire.h"

namespace graphtap {

// The fields of each entry of a map.
inline constexpr int kMapKey = 1;
inline constexpr int kMapValue = 2;

// Appends protobuf's wire format to a string. Unlike a generated message, it copies a tensor's
// bytes only once.
class WireWriter {
 public:
  // `out` must outlive the writer.
  explicit WireWriter(std::string* out) : out_(*out) {}

  void Varint(int field, uint64_t value) {
    AppendVarint(VarintField(field));
    AppendVarint(value);
  }

  void Float(int field, float value) {
    AppendVarint(Fixed32Field(field));
    out_.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }

  void Bytes(int field, absl::string_view bytes) {
    AppendVarint(BytesField(field));
    AppendVarint(bytes.size());
    out_.append(bytes.data(), bytes.size());
  }

  // Writes a message or a packed list, whose contents `fill` appends. The length is not known
  // beforehand, so it always takes five bytes, which the format allows.
  void Nested(int field, const auto& fill) {
    constexpr size_t kLengthBytes = 5;
    AppendVarint(BytesField(field));
    const size_t at = out_.size();
    out_.append(kLengthBytes, '\0');
    fill();
    const size_t length = out_.size() - at - kLengthBytes;
    for (size_t i = 0; i < kLengthBytes; ++i)
      out_[at + i] =
          static_cast<char>((length >> (7 * i) & 0x7f) | (i + 1 < kLengthBytes ? 0x80 : 0));
  }

  void AppendVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_ += static_cast<char>(value | 0x80);
    out_ += static_cast<char>(value);
  }

  // Fails if the message is too long for any protobuf library to read.
  absl::Status CheckSize() const {
    if (out_.size() <= std::numeric_limits<int32_t>::max()) return absl::OkStatus();
    return absl::ResourceExhaustedError("The reply would be over protobuf's limit of 2 GiB.");
  }

 private:
  std::string& out_;
};

}  // namespace graphtap
