#include "proto/media_encoding.h"

#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/status.h"
#include "graphtap/proto/record_reader.h"

namespace graphtap {
namespace {

template <typename T>
void Put(auto value, std::string& out) {
  const auto narrowed = static_cast<T>(value);
  out.append(reinterpret_cast<const char*>(&narrowed), sizeof(narrowed));
}

// libpng reports errors with longjmp, so no variable in this function may have a destructor.
bool WritePng(png_structp png, png_infop info, const PngFormat& format,
              std::span<const uint8_t> pixels, std::string& out) {
  constexpr std::array kColors = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                  PNG_COLOR_TYPE_RGBA};
  if (info == nullptr) return false;
  if (setjmp(png_jmpbuf(png)) != 0) return false;
  const png_rw_ptr append = [](png_structp writer, png_bytep bytes, size_t size) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(bytes, bytes + size);
  };
  png_set_write_fn(png, &out, append, [](png_structp) {});
  png_set_compression_level(png, format.compression);
  png_set_compression_mem_level(png, 9);  // As TensorFlow does, so that the bytes are the same.
  png_set_IHDR(png, info, format.width, format.height, 8 * format.bytes_per_channel,
               kColors[format.channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
               PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  png_set_swap(png);
  const size_t row_bytes = pixels.size() / format.height;
  for (size_t row = 0; row < pixels.size(); row += row_bytes) png_write_row(png, &pixels[row]);
  png_write_end(png, nullptr);
  return true;
}

}  // namespace

absl::StatusOr<std::string> EncodePng(const PngFormat& format, std::span<const uint8_t> pixels) {
  const auto& [width, height, channels, bytes_per_channel, compression] = format;
  if (width < 1 || width > PNG_USER_WIDTH_MAX || height < 1 || height > PNG_USER_HEIGHT_MAX ||
      channels < 1 || channels > 4 ||
      width * height * channels * bytes_per_channel != std::ssize(pixels)) {
    return InvalidArgument(pixels.size(), " bytes are not ", width, " by ", height, " pixels of ",
                           channels, " channel(s), with 1 to ", PNG_USER_WIDTH_MAX,
                           " pixels a side and 1 to 4 channels");
  }
  if (pixels.size() > kMaxRecordBytes) return InvalidArgument("an image cannot exceed 1 GiB");
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  std::string encoded;
  const bool is_written = WritePng(png, info, format, pixels, encoded);
  png_destroy_write_struct(&png, &info);
  if (!is_written) return absl::ResourceExhaustedError("out of memory for an image");
  return encoded;
}

absl::StatusOr<std::string> EncodeWav(int64_t rate, int64_t channels,
                                      std::span<const float> samples) {
  constexpr int kMaxChannels = 64;
  constexpr int kMaxRate = 10'000'000;
  if (rate < 1 || rate > kMaxRate || channels < 1 || channels > kMaxChannels ||
      samples.size() % channels != 0) {
    return InvalidArgument(samples.size(), " samples are not ", channels, " channel(s) at ", rate,
                           " Hz; the limits are ", kMaxChannels, " channels and ", kMaxRate, " Hz");
  }
  const size_t data_bytes = samples.size() * sizeof(int16_t);
  if (data_bytes > kMaxRecordBytes) return InvalidArgument("a sound cannot exceed 1 GiB");
  std::string wav = "RIFF";
  Put<uint32_t>(36 + data_bytes, wav);  // The length of the rest of the file.
  wav += "WAVEfmt ";
  Put<uint32_t>(16, wav);  // This chunk's length.
  Put<uint16_t>(1, wav);   // Integer samples.
  Put<uint16_t>(channels, wav);
  Put<uint32_t>(rate, wav);
  Put<uint32_t>(sizeof(int16_t) * rate * channels, wav);
  Put<uint16_t>(sizeof(int16_t) * channels, wav);
  Put<uint16_t>(16, wav);  // Bits in a sample.
  wav += "data";
  Put<uint32_t>(data_bytes, wav);
  for (const float sample : samples) {
    const float scaled = std::clamp<float>(std::round(sample * -INT16_MIN), INT16_MIN, INT16_MAX);
    Put<int16_t>(std::isnan(sample) ? 0 : scaled, wav);
  }
  return wav;
}

}  // namespace graphtap
