#include "runtime/kernels/media/image_files.h"

#include "base/status.h"

namespace graphtap {

absl::Status CheckImageSize(absl::string_view format, int64_t width, int64_t height,
                            int64_t frames) {
  const std::string size =
      absl::StrCat("the ", format, " image is ", width, " by ", height, " pixels",
                   frames > 1 ? absl::StrCat(" in ", frames, " frames") : "");
  if (width <= 0 || height <= 0) return InvalidArgument(size, ", but both must be positive");
  if (std::max(width, height) > kMaxImageSide || width * height > kMaxImagePixels / frames) {
    return InvalidArgument(size, ", but the limit is ", kMaxImagePixels, " pixels in all and ",
                           kMaxImageSide, " on a side");
  }
  return absl::OkStatus();
}

absl::Status TruncatedFile(absl::string_view format, absl::string_view file) {
  return InvalidArgument("the ", format, " file is truncated: it ends after ", file.size(),
                         " bytes");
}

}  // namespace graphtap
