// Reads the BMP files that TensorFlow does, which are the ones with no compression.

#include "base/status.h"
#include "runtime/kernels/media/image_files.h"
#include "runtime/kernels/media/little_endian.h"

namespace graphtap {
namespace {

constexpr size_t kBmpHeaderBytes = 54;

absl::Status CheckBmpEncoding(absl::string_view file) {
  constexpr uint32_t kPlain = 0;
  constexpr uint32_t kWithMasks = 3;
  const auto header_bytes = LittleEndianAt<uint32_t>(file, 14);
  const auto bits = LittleEndianAt<uint16_t>(file, 28);
  const auto compression = LittleEndianAt<uint32_t>(file, 30);
  if (header_bytes < 40) {
    return InvalidArgument("the BMP file has a header of ", header_bytes, " bytes, not 40 or more");
  }
  if (bits != 8 && bits != 24 && bits != 32) {
    return InvalidArgument("the BMP file has ", bits, " bits a pixel, and not 8, 24 or 32");
  }
  // The masks say where red, green and blue lie. The usual ones change nothing.
  const absl::string_view usual_masks("\0\0\xff\0\0\xff\0\0\xff\0\0\0", 12);
  const bool has_usual_masks = compression == kWithMasks && bits == 32 &&
                               file.substr(kBmpHeaderBytes, usual_masks.size()) == usual_masks;
  if (compression == kPlain || has_usual_masks) return absl::OkStatus();
  return InvalidArgument("the BMP file has compression ", compression,
                         ", but only plain pixels in the usual order can be read");
}

}  // namespace

absl::StatusOr<Tensor> ReadBmp(absl::string_view file, int channels) {
  if (channels == 1) return InvalidArgument("channels must be 0, 3 or 4 for BMP, not 1");
  if (file.size() < kBmpHeaderBytes) return TruncatedFile("BMP", file);
  RETURN_IF_ERROR(CheckBmpEncoding(file));
  const int64_t start = LittleEndianAt<uint32_t>(file, 10);
  const int64_t width = LittleEndianAt<int32_t>(file, 18);
  // Rows lie from the bottom up, unless the height is negative.
  const int64_t signed_height = LittleEndianAt<int32_t>(file, 22);
  const int64_t height = std::abs(signed_height);
  const int stored = LittleEndianAt<uint16_t>(file, 28) / 8;
  RETURN_IF_ERROR(CheckImageSize("BMP", width, height));
  const int64_t row_bytes = (width * stored + 3) / 4 * 4;
  if (start + height * row_bytes > std::ssize(file)) return TruncatedFile("BMP", file);
  if (channels == 0) channels = stored;
  ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(DType::kUint8, {height, width, channels}));
  char* out = image.mutable_data();
  for (int64_t y = 0; y < height; ++y) {
    const char* pixel = &file[start + (signed_height < 0 ? y : height - 1 - y) * row_bytes];
    for (int64_t x = 0; x < width; ++x, pixel += stored) {
      // Blue comes first. As in TensorFlow, a pixel of one byte is gray whatever the palette says.
      for (int c = 0; c < std::min(channels, 3); ++c) *out++ = pixel[stored == 1 ? 0 : 2 - c];
      if (channels == 4) *out++ = stored == 4 ? pixel[3] : '\xff';
    }
  }
  return image;
}

}  // namespace graphtap
