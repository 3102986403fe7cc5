// The formats in which summaries hold images and sounds.
#pragma once

#include <span>
#include <string>

#include <absl/status/statusor.h>

namespace graphtap {

struct PngFormat {
  int64_t width = 0;
  int64_t height = 0;
  int64_t channels = 0;       // 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA).
  int bytes_per_channel = 1;  // 1, or 2 in little-endian order.
  int compression = -1;       // A zlib level; -1 is zlib's default.
};

// Returns a PNG file. `pixels` holds the rows from the top down.
absl::StatusOr<std::string> EncodePng(const PngFormat& format, std::span<const uint8_t> pixels);

// Returns a 16-bit WAV file. `samples` run from -1 to 1, with the channels interleaved.
absl::StatusOr<std::string> EncodeWav(int64_t rate, int64_t channels,
                                      std::span<const float> samples);

}  // namespace graphtap
