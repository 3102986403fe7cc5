// Reads a GIF file record by record, because DGifSlurp() allocates whatever the file declares.

#include <gif_lib.h>

#include "base/status.h"
#include "runtime/kernels/media/image_files.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// giflib keeps the description and the palette of every frame.
constexpr int64_t kMaxGifFrames = 10'000;

class GifReader {
 public:
  explicit GifReader(absl::string_view file)
      : file_(file), unread_(file), gif_(DGifOpen(this, OnRead, &open_error_)) {}
  GifReader(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  // Moves on to the next frame, or returns false if there is none. The caller must then skip or
  // paint that frame.
  absl::StatusOr<bool> NextFrame() {
    if (gif_ == nullptr) return Failure(open_error_);
    transparent_ = NO_TRANSPARENT_COLOR;
    for (GifRecordType record{};;) {
      RETURN_IF_ERROR(Check(DGifGetRecordType(gif_, &record)));
      if (record == TERMINATE_RECORD_TYPE) return false;
      if (record == IMAGE_DESC_RECORD_TYPE) break;
      RETURN_IF_ERROR(ReadExtension());
    }
    RETURN_IF_ERROR(Check(DGifGetImageDesc(gif_)));
    RETURN_IF_ERROR(CheckImageSize("GIF", frame().Width, frame().Height));
    return true;
  }

  const GifImageDesc& frame() const { return gif_->Image; }

  absl::Status SkipFrame() {
    int code_size = 0;
    GifByteType* block = nullptr;
    RETURN_IF_ERROR(Check(DGifGetCode(gif_, &code_size, &block)));
    while (block != nullptr) RETURN_IF_ERROR(Check(DGifGetCodeNext(gif_, &block)));
    return absl::OkStatus();
  }

  // Paints over `canvas`, and leaves out what lies beyond it.
  absl::Status PaintFrame(uint8_t* canvas, int64_t height, int64_t width) {
    using Pass = std::pair<int, int>;  // This has the first row, and the step to the next.
    const std::vector<Pass> passes = frame().Interlace
                                         ? std::vector<Pass>{{0, 8}, {4, 8}, {2, 4}, {1, 2}}
                                         : std::vector<Pass>{{0, 1}};
    std::vector<GifPixelType> line(frame().Width);
    const int64_t visible = std::min<int64_t>(frame().Width, width - frame().Left);
    for (const auto& [first, step] : passes) {
      for (int y = frame().Top + first; y < frame().Top + frame().Height; y += step) {
        RETURN_IF_ERROR(Check(DGifGetLine(gif_, line.data(), frame().Width)));
        if (y >= height || visible <= 0) continue;
        RETURN_IF_ERROR(
            PaintLine(std::span(line).first(visible), canvas + 3 * (y * width + frame().Left)));
      }
    }
    return absl::OkStatus();
  }

 private:
  static int OnRead(GifFileType* gif, GifByteType* bytes, int size) {
    GifReader& reader = *static_cast<GifReader*>(gif->UserData);
    if (size > std::ssize(reader.unread_)) reader.is_truncated_ = true;
    if (reader.is_truncated_) return 0;
    std::copy_n(reader.unread_.data(), size, bytes);
    reader.unread_.remove_prefix(size);
    return size;
  }

  absl::Status Failure(int error) const {
    if (is_truncated_) return TruncatedFile("GIF", file_);
    const char* const message = GifErrorString(error);
    return InvalidArgument("the GIF file is invalid: ", message != nullptr ? message : "bad data");
  }

  absl::Status Check(int result) const {
    return result == GIF_OK ? absl::OkStatus() : Failure(gif_->Error);
  }

  // The first byte of each block is its length.
  absl::Status ReadExtension() {
    int kind = 0;
    GifByteType* block = nullptr;
    RETURN_IF_ERROR(Check(DGifGetExtension(gif_, &kind, &block)));
    if (GraphicsControlBlock control; kind == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
                                      DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) RETURN_IF_ERROR(Check(DGifGetExtensionNext(gif_, &block)));
    return absl::OkStatus();
  }

  absl::Status PaintLine(std::span<const GifPixelType> line, uint8_t* rgb) const {
    const ColorMapObject* const palette =
        frame().ColorMap != nullptr ? frame().ColorMap : gif_->SColorMap;
    const int colors = palette != nullptr ? palette->ColorCount : 0;
    for (const int index : line) {
      if (index != transparent_) {
        if (index >= colors) {
          return InvalidArgument("the GIF file uses color ", index, " of a palette of ", colors);
        }
        rgb[0] = palette->Colors[index].Red;
        rgb[1] = palette->Colors[index].Green;
        rgb[2] = palette->Colors[index].Blue;
      }
      rgb += 3;
    }
    return absl::OkStatus();
  }

  const absl::string_view file_;
  absl::string_view unread_;
  bool is_truncated_ = false;
  int open_error_ = 0;
  int transparent_ = NO_TRANSPARENT_COLOR;
  GifFileType* const gif_;  // This comes last, because opening it reads through the others.
};

// As in TensorFlow, the canvas is as large as the largest frame, whatever the header says.
absl::StatusOr<Shape> MeasureGif(absl::string_view file) {
  Shape shape = {0, 0, 0, 3};
  for (GifReader reader(file);;) {
    ASSIGN_OR_RETURN(const bool has_frame, reader.NextFrame());
    if (!has_frame) break;
    if (++shape[0] > kMaxGifFrames) {
      return InvalidArgument("a GIF file may have at most ", kMaxGifFrames, " frames");
    }
    shape[1] = std::max<int64_t>(shape[1], reader.frame().Height);
    shape[2] = std::max<int64_t>(shape[2], reader.frame().Width);
    RETURN_IF_ERROR(reader.SkipFrame());
  }
  if (shape[0] == 0) return InvalidArgument("the GIF file has no frames");
  return shape;
}

}  // namespace

absl::StatusOr<Tensor> ReadGif(const KernelContext& context, absl::string_view file,
                               bool only_first_frame) {
  ASSIGN_OR_RETURN(Shape shape, MeasureGif(file));
  if (only_first_frame) shape[0] = 1;
  RETURN_IF_ERROR(CheckImageSize("GIF", shape[2], shape[1], shape[0]));
  ASSIGN_OR_RETURN(Tensor frames, Zeros(DType::kUint8, shape));
  const int64_t frame_bytes = Product(shape, 1);
  GifReader reader(file);
  for (int64_t i = 0; i < shape[0]; ++i) {
    RETURN_IF_ERROR(context.CheckNotStopped());
    ASSIGN_OR_RETURN(const bool has_frame, reader.NextFrame());
    if (!has_frame) return InvalidArgument("the GIF file is invalid: frame ", i, " is missing");
    // TensorFlow paints each frame over the one before, and ignores how that is to be disposed of.
    uint8_t* const canvas = &frames.mutable_values<uint8_t>()[i * frame_bytes];
    if (i > 0) std::copy_n(canvas - frame_bytes, frame_bytes, canvas);
    RETURN_IF_ERROR(reader.PaintFrame(canvas, shape[1], shape[2]));
  }
  return frames;
}

}  // namespace graphtap
