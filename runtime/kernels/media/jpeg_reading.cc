#include "base/status.h"
#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/media/image_files.h"
#include "runtime/kernels/media/jpeg_errors.h"
#include "runtime/tensor/copy.h"

namespace graphtap {
namespace {

// Each scan of a progressive file is a pass over the whole image, yet can take just a few bytes.
// Encoders write about ten.
constexpr int kMaxJpegScans = 500;

// Adobe's files store each ink inverted.
void InksToRgb(const uint8_t* inks, int64_t width, bool are_inverted, uint8_t* rgb) {
  const auto light = [&](uint8_t ink) { return are_inverted ? ink : 255 - ink; };
  for (int64_t x = 0; x < width; ++x, inks += 4) {
    for (int c = 0; c < 3; ++c)
      *rgb++ = static_cast<uint8_t>(light(inks[c]) * light(inks[3]) / 255);
  }
}

class JpegReader {
 public:
  JpegReader(const KernelContext& context, absl::string_view file, const JpegReading& options)
      : context_(context), file_(file), options_(options) {
    codec_.err = &errors_;
    codec_.client_data = this;
    source_.next_input_byte = reinterpret_cast<const JOCTET*>(file.data());
    source_.bytes_in_buffer = file.size();
    source_.init_source = source_.term_source = [](j_decompress_ptr) {};
    source_.fill_input_buffer = OnEndOfFile;
    source_.skip_input_data = Skip;
    source_.resync_to_restart = jpeg_resync_to_restart;
    progress_.progress_monitor = OnProgress;
  }
  JpegReader(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&codec_); }

  absl::StatusOr<Shape> ReadHeader() {
    RETURN_IF_ERROR(Call([&] {
      jpeg_create_decompress(&codec_);
      codec_.src = &source_;
      codec_.progress = &progress_;
      jpeg_read_header(&codec_, TRUE);
    }));
    return Shape{codec_.image_height, codec_.image_width, codec_.num_components};
  }

  absl::StatusOr<Tensor> ReadImage() {
    ASSIGN_OR_RETURN(const Shape stored, ReadHeader());
    RETURN_IF_ERROR(CheckImageSize("JPEG", stored[1], stored[0]));
    const int channels =
        options_.channels > 0 ? options_.channels : std::min(codec_.num_components, 3);
    RETURN_IF_ERROR(Configure(channels));
    ASSIGN_OR_RETURN(const Shape window, Window());
    // libjpeg holds every coefficient of a file with several scans. This tensor is never touched,
    // and makes them count against the step's memory.
    ASSIGN_OR_RETURN(const Tensor coefficients,
                     Tensor::Allocate(DType::kInt16, has_scans_ ? stored : Shape{0}));
    ASSIGN_OR_RETURN(Tensor image, Zeros(DType::kUint8, {window[2], window[3], channels}));
    absl::Status status = ReadRows(window, image);
    if (status.ok()) return image;
    const auto rows = static_cast<float>(codec_.output_scanline - window[0]);
    const bool has_enough = is_truncated_ && options_.acceptable_fraction < 1 &&
                            rows >= options_.acceptable_fraction * static_cast<float>(window[2]);
    if (has_enough) return image;
    return status;
  }

 private:
  static JpegReader& Of(void* client_data) { return *static_cast<JpegReader*>(client_data); }

  static boolean OnEndOfFile(j_decompress_ptr codec) {
    static constexpr std::array<JOCTET, 2> kEndMarker = {0xff, JPEG_EOI};
    JpegReader& reader = Of(codec->client_data);
    const bool was_ended = std::exchange(reader.is_truncated_, true);
    if (was_ended || !reader.options_.recovers_truncated) reader.errors_.Abandon();
    codec->src->next_input_byte = kEndMarker.data();
    codec->src->bytes_in_buffer = kEndMarker.size();
    return TRUE;
  }

  static void Skip(j_decompress_ptr codec, long bytes) {
    const size_t skipped = std::min<size_t>(std::max(bytes, 0L), codec->src->bytes_in_buffer);
    codec->src->next_input_byte += skipped;
    codec->src->bytes_in_buffer -= skipped;
  }

  static void OnProgress(j_common_ptr codec) {
    JpegReader& reader = Of(codec->client_data);
    const bool is_stopped = !reader.context_.CheckNotStopped().ok();
    if (is_stopped || reader.codec_.input_scan_number > kMaxJpegScans) reader.errors_.Abandon();
  }

  absl::Status Call(absl::FunctionRef<void()> calls) {
    if (errors_.Try(calls)) return absl::OkStatus();
    RETURN_IF_ERROR(context_.CheckNotStopped());
    if (is_truncated_) return TruncatedFile("JPEG", file_);
    if (codec_.input_scan_number > kMaxJpegScans) {
      return InvalidArgument("a JPEG file may have at most ", kMaxJpegScans, " scans");
    }
    return InvalidArgument("the JPEG file is invalid: ", errors_.message());
  }

  absl::Status Configure(int channels) {
    const bool has_inks =
        codec_.jpeg_color_space == JCS_CMYK || codec_.jpeg_color_space == JCS_YCCK;
    codec_.out_color_space = channels == 1 ? JCS_GRAYSCALE : (has_inks ? JCS_CMYK : JCS_RGB);
    codec_.scale_denom = options_.ratio;
    codec_.do_fancy_upsampling = options_.smooths_chroma ? TRUE : FALSE;
    codec_.dct_method = options_.has_accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
    RETURN_IF_ERROR(Call([&] {
      jpeg_calc_output_dimensions(&codec_);
      has_scans_ = jpeg_has_multiple_scans(&codec_) == TRUE;
    }));
    if (channels != 2) return absl::OkStatus();
    return InvalidArgument("the JPEG file has 2 channels, and not 1, 3 or 4");
  }

  absl::StatusOr<Shape> Window() const {
    const int64_t height = codec_.output_height;
    const int64_t width = codec_.output_width;
    Shape window = options_.window.value_or(Shape{0, 0, height, width});
    if (window.size() == 4 && std::min(window[0], window[1]) >= 0 &&
        std::min(window[2], window[3]) > 0 && window[2] <= height - window[0] &&
        window[3] <= width - window[1]) {
      return window;
    }
    return InvalidArgument("crop_window ", IndexText(window),
                           " must be [top, left, height, width] within a height of ", height,
                           " and a width of ", width);
  }

  absl::Status ReadRows(const Shape& window, Tensor& image) {
    std::vector<uint8_t> line(size_t{codec_.output_width} * codec_.output_components);
    const int64_t row_bytes = image.dim(1) * image.dim(2);
    return Call([&] {
      jpeg_start_decompress(&codec_);
      // libjpeg moves the left edge back to the start of a block.
      auto left = static_cast<JDIMENSION>(window[1]);
      auto width = static_cast<JDIMENSION>(window[3]);
      if (options_.window) jpeg_crop_scanline(&codec_, &left, &width);
      const uint8_t* const wanted = &line[(window[1] - left) * codec_.output_components];
      for (int64_t y = -window[0]; y < window[2]; ++y) {
        JSAMPROW start = line.data();
        jpeg_read_scanlines(&codec_, &start, 1);
        if (y < 0) continue;
        uint8_t* const row = &image.mutable_values<uint8_t>()[y * row_bytes];
        if (codec_.out_color_space == JCS_CMYK) {
          InksToRgb(wanted, window[3], codec_.saw_Adobe_marker == TRUE, row);
        } else {
          std::copy_n(wanted, row_bytes, row);
        }
      }
      if (codec_.output_scanline == codec_.output_height) jpeg_finish_decompress(&codec_);
    });
  }

  const KernelContext& context_;
  const absl::string_view file_;
  const JpegReading& options_;
  JpegErrors errors_;
  jpeg_source_mgr source_{};
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct codec_{};
  bool has_scans_ = false;
  bool is_truncated_ = false;
};

}  // namespace

absl::StatusOr<Tensor> ReadJpeg(const KernelContext& context, absl::string_view file,
                                const JpegReading& options) {
  if (options.channels == 4) return InvalidArgument("channels must be 0, 1 or 3 for JPEG, not 4");
  return JpegReader(context, file, options).ReadImage();
}

absl::StatusOr<Shape> ReadJpegShape(const KernelContext& context, absl::string_view file) {
  const JpegReading options;
  return JpegReader(context, file, options).ReadHeader();
}

}  // namespace graphtap
