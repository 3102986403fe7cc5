#include <absl/cleanup/cleanup.h>

#include "base/status.h"
#include "runtime/kernels/media/image_files.h"
#include "runtime/kernels/media/jpeg_errors.h"

namespace graphtap {
namespace {

// Gathers what libjpeg writes. The buffer of jpeg_mem_dest() cannot be freed after an error.
class JpegSink : public jpeg_destination_mgr {
 public:
  JpegSink() {
    next_output_byte = buffer_.data();
    free_in_buffer = buffer_.size();
    init_destination = [](j_compress_ptr) {};
    empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      static_cast<JpegSink*>(codec->dest)->Drain(0);
      return TRUE;
    };
    term_destination = [](j_compress_ptr codec) {
      static_cast<JpegSink*>(codec->dest)->Drain(codec->dest->free_in_buffer);
    };
  }

  std::string Take() { return std::move(file_); }

 private:
  void Drain(size_t unused_bytes) {
    file_.append(buffer_.data(), buffer_.data() + buffer_.size() - unused_bytes);
    next_output_byte = buffer_.data();
    free_in_buffer = buffer_.size();
  }

  std::array<JOCTET, 4096> buffer_;
  std::string file_;
};

void DescribeJpeg(const Tensor& image, const JpegWriting& options, jpeg_compress_struct& codec) {
  codec.image_height = image.dim(0);
  codec.image_width = image.dim(1);
  codec.input_components = static_cast<int>(image.dim(2));
  codec.in_color_space = image.dim(2) == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&codec);
  jpeg_set_quality(&codec, static_cast<int>(options.quality), TRUE);
  codec.optimize_coding = options.optimizes_size ? TRUE : FALSE;
  codec.density_unit = options.density_is_metric ? 2 : 1;
  codec.X_density = options.x_density;
  codec.Y_density = options.y_density;
  if (options.is_progressive) jpeg_simple_progression(&codec);
  // Chroma is halved by sampling the first channel, which is brightness, twice as often.
  if (!options.halves_chroma)
    codec.comp_info[0].h_samp_factor = codec.comp_info[0].v_samp_factor = 1;
}

}  // namespace

absl::StatusOr<std::string> WriteJpeg(const Tensor& image, const JpegWriting& options) {
  if (image.rank() != 3 || (image.dim(2) != 1 && image.dim(2) != 3)) {
    return InvalidArgument("image must have shape [height,width,1 or 3], not ",
                           ShapeText(image.shape()));
  }
  RETURN_IF_ERROR(CheckImageSize("JPEG", image.dim(1), image.dim(0)));
  if (options.quality < 0 || options.quality > 100) {
    return InvalidArgument("quality must be from 0 to 100, not ", options.quality);
  }
  // XMP's standard has its marker start with this name and a zero byte.
  const std::string xmp = std::string("http://ns.adobe.com/xap/1.0/") + '\0' + options.xmp_metadata;
  JpegErrors errors;
  JpegSink sink;
  jpeg_compress_struct codec{};
  codec.err = &errors;
  const absl::Cleanup destroy = [&] { jpeg_destroy_compress(&codec); };
  const bool is_written = errors.Try([&] {
    jpeg_create_compress(&codec);
    codec.dest = &sink;
    DescribeJpeg(image, options, codec);
    jpeg_start_compress(&codec, TRUE);
    if (!options.xmp_metadata.empty()) {
      jpeg_write_marker(&codec, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(xmp.data()),
                        xmp.size());
    }
    for (int64_t y = 0; y < image.dim(0); ++y) {
      auto* row = const_cast<JSAMPROW>(&image.values<uint8_t>()[y * image.dim(1) * image.dim(2)]);
      jpeg_write_scanlines(&codec, &row, 1);
    }
    jpeg_finish_compress(&codec);
  });
  if (!is_written) return InvalidArgument("cannot write a JPEG file: ", errors.message());
  return sink.Take();
}

}  // namespace graphtap
