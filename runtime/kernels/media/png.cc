#include <png.h>

#include <absl/functional/function_ref.h>

#include "base/status.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/media/image_files.h"

namespace graphtap {
namespace {

class PngReader {
 public:
  explicit PngReader(absl::string_view file)
      : file_(file),
        unread_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError,
                                    [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // Returns 16 bits a channel only if they are wanted and the file has them.
  absl::StatusOr<Tensor> Read(const KernelContext& context, int channels, bool wants_16_bits) {
    if (info_ == nullptr) return absl::ResourceExhaustedError("cannot start libpng");
    RETURN_IF_ERROR(Call([&] { ReadHeader(); }));
    const int64_t width = png_get_image_width(png_, info_);
    const int64_t height = png_get_image_height(png_, info_);
    RETURN_IF_ERROR(CheckImageSize("PNG", width, height));
    int passes = 0;
    RETURN_IF_ERROR(Call([&] {
      AskFor(channels > 0 ? channels : OwnChannels(), wants_16_bits);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    }));
    const DType dtype = png_get_bit_depth(png_, info_) == 16 ? DType::kUint16 : DType::kUint8;
    ASSIGN_OR_RETURN(Tensor image,
                     Tensor::Allocate(dtype, {height, width, png_get_channels(png_, info_)}));
    const size_t row_bytes = image.bytes().size() / height;
    auto* const pixels = reinterpret_cast<png_bytep>(image.mutable_data());
    for (int64_t i = 0; i < passes * height; ++i) {
      RETURN_IF_ERROR(context.CheckNotStopped());
      RETURN_IF_ERROR(Call([&] { png_read_row(png_, pixels + i % height * row_bytes, nullptr); }));
    }
    RETURN_IF_ERROR(Call([&] { png_read_end(png_, nullptr); }));
    return image;
  }

 private:
  static void OnError(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  static void OnRead(png_structp png, png_bytep bytes, size_t size) {
    PngReader& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    reader.is_truncated_ = size > reader.unread_.size();
    if (reader.is_truncated_) png_longjmp(png, 1);
    std::copy_n(reader.unread_.data(), size, bytes);
    reader.unread_.remove_prefix(size);
  }

  // libpng leaves `calls` by longjmp, so nothing in there may have a destructor.
  bool Try(absl::FunctionRef<void()> calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    calls();
    return true;
  }

  absl::Status Call(absl::FunctionRef<void()> calls) {
    if (Try(calls)) return absl::OkStatus();
    if (is_truncated_) return TruncatedFile("PNG", file_);
    return InvalidArgument("the PNG file is invalid: ", message_);
  }

  void ReadHeader() {
    png_set_read_fn(png_, this, OnRead);
    // Our own limits are checked next, with an error that gives the size.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // These chunks do not affect the pixels, and a small file of them can inflate to gigabytes.
    for (const char* const chunk : {"iTXt", "zTXt"}) {
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER,
                                  reinterpret_cast<png_const_bytep>(chunk), 1);
    }
    png_read_info(png_, info_);
  }

  bool has_palette() const { return png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE; }
  bool has_transparent_colors() const { return png_get_valid(png_, info_, PNG_INFO_tRNS) != 0; }

  int OwnChannels() const {
    if (has_palette()) return has_transparent_colors() ? 4 : 3;
    return png_get_channels(png_, info_);
  }

  void AskFor(int channels, bool wants_16_bits) {
    const int bits = png_get_bit_depth(png_, info_);
    const bool has_color = (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) != 0;
    if (has_palette()) png_set_palette_to_rgb(png_);
    if (!has_color && bits < 8) png_set_expand_gray_1_2_4_to_8(png_);
    if (bits == 16) (wants_16_bits ? png_set_swap : png_set_strip_16)(png_);
    if (channels % 2 == 1) {
      png_set_strip_alpha(png_);
    } else if (has_transparent_colors()) {
      png_set_tRNS_to_alpha(png_);
    } else {
      // As in TensorFlow, "opaque" is the file's own largest value, even if that is only 1.
      png_set_add_alpha(png_, (1 << bits) - 1, PNG_FILLER_AFTER);
    }
    // These are the weights of red and green in BT.601.
    if (has_color && channels < 3) png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    if (!has_color && channels >= 3) png_set_gray_to_rgb(png_);
  }

  const absl::string_view file_;
  absl::string_view unread_;
  std::string message_;
  bool is_truncated_ = false;
  png_structp png_;
  png_infop info_;
};

}  // namespace

absl::StatusOr<Tensor> ReadPng(const KernelContext& context, absl::string_view file, int channels,
                               DType dtype) {
  ASSIGN_OR_RETURN(Tensor image, PngReader(file).Read(context, channels, dtype == DType::kUint16));
  if (image.dtype() == dtype) return image;
  ASSIGN_OR_RETURN(image, CastTo(image, dtype));
  for (uint16_t& value : image.mutable_values<uint16_t>()) value *= 0x101;  // 0xff becomes 0xffff.
  return image;
}

}  // namespace graphtap
