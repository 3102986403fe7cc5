// Reads and writes image files, with the pixels that TensorFlow gives. Each reader checks the size
// that a file declares before it allocates, and polls the context so that a step can be stopped.
#pragma once

#include <optional>
#include <string>

#include <absl/strings/string_view.h>

#include "graphtap/runtime/kernel.h"

namespace graphtap {

inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;
inline constexpr int64_t kMaxImageSide = int64_t{1} << 20;

// Fails if an image is empty or past a limit. The frames of an animation count together.
absl::Status CheckImageSize(absl::string_view format, int64_t width, int64_t height,
                            int64_t frames = 1);

// Returns the error for a file that ends too soon.
absl::Status TruncatedFile(absl::string_view format, absl::string_view file);

struct JpegReading {
  int channels = 0;  // 0 means as many as the file has, but at most 3.
  int ratio = 1;     // The image shrinks by 1, 2, 4 or 8.
  bool smooths_chroma = true;
  bool has_accurate_dct = false;
  bool recovers_truncated = false;  // What the file lacks is decoded as if its data were zeros.
  float acceptable_fraction = 1;    // If a truncated file has this many rows, the rest are black.
  std::optional<Shape> window;      // This has the top, the left, the height and the width.
};

// These three return [height, width, channels]. With `channels` of 0, the file decides.
absl::StatusOr<Tensor> ReadJpeg(const KernelContext& context, absl::string_view file,
                                const JpegReading& options);
// `dtype` is uint8 or uint16.
absl::StatusOr<Tensor> ReadPng(const KernelContext& context, absl::string_view file, int channels,
                               DType dtype);
absl::StatusOr<Tensor> ReadBmp(absl::string_view file, int channels);

// Returns [frames, height, width, 3].
absl::StatusOr<Tensor> ReadGif(const KernelContext& context, absl::string_view file,
                               bool only_first_frame);

// Returns the height, the width and the channels, from the header alone.
absl::StatusOr<Shape> ReadJpegShape(const KernelContext& context, absl::string_view file);

struct JpegWriting {
  int64_t quality = 95;
  bool is_progressive = false;
  bool optimizes_size = false;
  bool halves_chroma = true;
  bool density_is_metric = false;
  uint16_t x_density = 300;
  uint16_t y_density = 300;
  std::string xmp_metadata;
};

// `image` is bytes of shape [height, width, 1 or 3].
absl::StatusOr<std::string> WriteJpeg(const Tensor& image, const JpegWriting& options);

}  // namespace graphtap
