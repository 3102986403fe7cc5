#include "runtime/checkpoint/string_coding.h"

#include <google/protobuf/io/coded_stream.h>

#include "proto/crc32c.h"
#include "proto/frame.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

uint32_t ExtendByLength(uint32_t crc, uint64_t length) {
  return Crc32c({reinterpret_cast<const char*>(&length), length > UINT32_MAX ? 8U : 4U}, crc);
}

}  // namespace

uint32_t EncodeStrings(std::span<const std::string> strings, std::string& out) {
  uint32_t crc = 0;
  for (const std::string& text : strings) {
    std::array<uint8_t, 10> length{};
    uint8_t* const end =
        google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(text.size(), length.data());
    out.append(length.data(), end);
    crc = ExtendByLength(crc, text.size());
  }
  const size_t end_of_lengths = out.size();
  const uint32_t masked = MaskCrc(crc);
  out.append(reinterpret_cast<const char*>(&masked), sizeof(masked));
  for (const std::string& text : strings) out += text;
  return Crc32c(absl::string_view(out).substr(end_of_lengths), crc);
}

absl::StatusOr<uint32_t> DecodeStrings(absl::string_view bytes, std::span<std::string> strings) {
  const auto damage = [] { return absl::DataLossError("the lengths of its strings are damaged"); };
  uint32_t crc = 0;
  uint64_t total = sizeof(crc);
  try {
    for (std::string& text : strings) {
      const uint64_t length = TakeVarint(bytes);
      if (length > bytes.size() || total + length > bytes.size()) return damage();
      text.resize(length);
      total += length;
      crc = ExtendByLength(crc, length);
    }
  } catch (const MalformedMessage&) {
    return damage();
  }
  if (total != bytes.size()) return damage();
  size_t offset = sizeof(crc);
  for (std::string& text : strings) offset += bytes.copy(text.data(), text.size(), offset);
  return Crc32c(bytes, crc);
}

}  // namespace graphtap
