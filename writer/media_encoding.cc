#include "writer/media_encoding.h"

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

}  // namespace

absl::StatusOr<std::string> EncodePng(const Pixels& pixels) {
  constexpr std::array<png_uint_32, 4> kFormats = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                                   PNG_FORMAT_RGBA};
  const auto& [width, height, channels, bytes] = pixels;
  if (width < 1 || height < 1 || channels < 1 || channels > 4 ||
      uint64_t{1} * width * height * channels != bytes.size()) {
    return InvalidArgument(bytes.size(), " bytes are not ", width, " by ", height, " pixels of ",
                           channels, " channel(s)");
  }
  if (bytes.size() > kMaxRecordBytes) return InvalidArgument("an image cannot exceed 1 GiB");
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = static_cast<png_uint_32>(height),
                  .format = kFormats[channels - 1]};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, bytes.data(), 0, nullptr) == 0) {
    return InvalidArgument(std::string(image.message));
  }
  png.resize(size);
  return png;
}

absl::StatusOr<std::string> EncodeWav(const Sound& sound) {
  constexpr int kMaxChannels = 64;
  constexpr int kMaxRate = 10'000'000;
  const auto& [rate, channels, samples] = sound;
  if (rate < 1 || rate > kMaxRate || channels < 1 || channels > kMaxChannels ||
      samples.size() % channels != 0) {
    return InvalidArgument(samples.size(), " samples are not ", channels, " channel(s) at ", rate,
                           " Hz");
  }
  const size_t data_bytes = samples.size() * sizeof(int16_t);
  if (data_bytes > kMaxRecordBytes) return InvalidArgument("a sound cannot exceed 1 GiB");
  std::string wav = "RIFF";
  Put<uint32_t>(36 + data_bytes, wav);  // What follows.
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
    Put<int16_t>(std::isnan(sample) ? 0 : std::lround(std::clamp(sample, -1.0F, 1.0F) * INT16_MAX),
                 wav);
  }
  return wav;
}

}  // namespace graphtap
