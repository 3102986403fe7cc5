// The TFRecord frame: length (8 bytes), its checksum (4), the payload, its checksum (4).
#pragma once

#include <bit>
#include <optional>
#include <string>

#include "proto/crc32c.h"

namespace graphtap {

inline constexpr size_t kFrameHeaderBytes = 12;
inline constexpr size_t kFrameFooterBytes = 4;
inline constexpr size_t kFrameOverheadBytes = kFrameHeaderBytes + kFrameFooterBytes;

// Returns a checksum in the form that TFRecord stores.
inline uint32_t MaskCrc(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8; }

// Returns the payload length in the header at `frame`, or nothing if the header's checksum fails.
inline std::optional<uint64_t> CheckedLength(const char* frame) {
  if (MaskCrc(Crc32c({frame, 8})) != Load<uint32_t>(frame + 8)) return std::nullopt;
  return Load<uint64_t>(frame);
}

// Returns the payload of a frame that is whole in memory. Checks nothing.
inline absl::string_view PayloadOf(const char* frame) {
  return {frame + kFrameHeaderBytes, Load<uint64_t>(frame)};
}

// Whether the payload's checksum holds, for a frame that is whole in memory.
inline bool PayloadIsIntact(const char* frame) {
  const absl::string_view payload = PayloadOf(frame);
  return MaskCrc(Crc32c(payload)) == Load<uint32_t>(payload.data() + payload.size());
}

// Frames `payload` at `frame`, which must have room for the payload and kFrameOverheadBytes.
inline void WriteFrame(absl::string_view payload, char* frame) {
  const uint64_t length = payload.size();
  std::memcpy(frame, &length, 8);
  const uint32_t length_crc = MaskCrc(Crc32c({frame, 8}));
  const uint32_t payload_crc = MaskCrc(Crc32c(payload));
  std::memcpy(frame + 8, &length_crc, 4);
  payload.copy(frame + kFrameHeaderBytes, length);
  std::memcpy(frame + kFrameHeaderBytes + length, &payload_crc, 4);
}

inline std::string Frame(absl::string_view payload) {
  std::string frame(payload.size() + kFrameOverheadBytes, '\0');
  WriteFrame(payload, frame.data());
  return frame;
}

}  // namespace graphtap
