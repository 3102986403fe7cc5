// The ops that decode and encode image files. A decoder goes by a file's first bytes and not by the
// op's name, because models rely on DecodeJpeg to read a PNG file too.

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include "runtime/kernels/array/index_math.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/media/image_files.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/kernels/with_attrs.h"

namespace graphtap {
namespace {

absl::StatusOr<absl::string_view> ImageFormatOf(absl::string_view file) {
  for (const auto& [start, format] : {std::pair("\xff\xd8\xff", "JPEG"),
                                      {"\x89PNG\r\n\x1a\n", "PNG"},
                                      {"GIF8", "GIF"},
                                      {"BM", "BMP"}}) {
    if (absl::StartsWith(file, start)) return format;
  }
  constexpr size_t kShownBytes = 16;
  return InvalidArgument("Unknown image file format. One of JPEG, PNG, GIF, BMP required, but the ",
                         file.size(), " bytes start with '",
                         absl::CHexEscape(file.substr(0, kShownBytes)), "'");
}

// Returns bytes or 16-bit values in the dtype that is wanted. Floats are from 0 to 1.
absl::StatusOr<Tensor> PixelsAs(const Tensor& image, DType dtype) {
  if (image.dtype() == dtype) return image;
  ASSIGN_OR_RETURN(Tensor wide, CastTo(image, dtype));
  if (dtype == DType::kUint16) {
    for (uint16_t& value : wide.mutable_values<uint16_t>()) value <<= 8;
  } else {
    const float scale = 1.0F / (image.dtype() == DType::kUint8 ? 255.0F : 65535.0F);
    for (float& value : wide.mutable_values<float>()) value *= scale;
  }
  return wide;
}

struct ImageDecoder {
  // Says what an op makes of frames.
  enum class Frames : uint8_t { kOnlyOne, kFirst, kAllOfGif, kAlways };

  absl::StatusOr<Tensor> ReadFrames(const KernelContext& context, absl::string_view file) const {
    if (channels != 0 && channels != 3) {
      return InvalidArgument("channels must be 0 or 3 for GIF, not ", channels);
    }
    ASSIGN_OR_RETURN(Tensor all, ReadGif(context, file, frames == Frames::kFirst));
    if (frames == Frames::kAllOfGif || frames == Frames::kAlways) return all;
    if (all.dim(0) == 1) return all.Reshaped(Dims(all.shape(), 1));
    return InvalidArgument("the GIF file has ", all.dim(0),
                           " frames, so it needs tf.io.decode_gif or tf.io.decode_image");
  }

  absl::StatusOr<Tensor> Read(const KernelContext& context, absl::string_view file) const {
    ASSIGN_OR_RETURN(const absl::string_view format, ImageFormatOf(file));
    if (std::ranges::count(formats, format) == 0) {
      return InvalidArgument(context.node().op, " cannot read a ", format,
                             " file; tf.io.decode_image can");
    }
    if (format == "GIF") return ReadFrames(context, file);
    if (format == "BMP") return ReadBmp(file, channels);
    if (format == "PNG") {
      return ReadPng(context, file, channels, dtype == DType::kUint8 ? dtype : DType::kUint16);
    }
    JpegReading options = jpeg;
    options.channels = channels;
    if (context.input_count() > 1) {
      ASSIGN_OR_RETURN(options.window, ReadVector(context.input(1), "crop_window"));
    }
    return ReadJpeg(context, file, options);
  }

  absl::Status Compute(KernelContext& context) const {
    ASSIGN_OR_RETURN(const absl::string_view file, ReadText(context.input(0), "contents"));
    ASSIGN_OR_RETURN(Tensor image, Read(context, file));
    if (frames == Frames::kAlways && image.rank() == 3) {
      image = image.Reshaped(Joined({1}, image.shape()));
    }
    return context.SetOutput(0, PixelsAs(image, dtype));
  }

  std::vector<absl::string_view> formats;
  Frames frames = Frames::kOnlyOne;
  int channels = 3;
  DType dtype = DType::kUint8;
  JpegReading jpeg;
};

absl::StatusOr<JpegReading> JpegReadingOf(const Node& node) {
  const auto ratio = node.Get<int64_t>("ratio");
  if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) {
    return InvalidArgument("ratio must be 1, 2, 4 or 8, not ", ratio);
  }
  ASSIGN_OR_RETURN(const std::string dct,
                   ReadChoice(node, "dct_method", {"", "INTEGER_FAST", "INTEGER_ACCURATE"}));
  return JpegReading{.ratio = static_cast<int>(ratio),
                     .smooths_chroma = node.Get<bool>("fancy_upscaling"),
                     .has_accurate_dct = dct == "INTEGER_ACCURATE",
                     .recovers_truncated = node.Get<bool>("try_recover_truncated"),
                     .acceptable_fraction = node.Get<float>("acceptable_fraction")};
}

// Completes a decoder from those attributes that the node's op has.
KernelOr CreateImageDecoder(const Node& node, ImageDecoder decoder) {
  const auto has = [&](const char* attr) { return node.op_def->attrs.contains(attr); };
  decoder.dtype = node.outputs[0].dtype;
  if (decoder.dtype != DType::kUint8 && decoder.dtype != DType::kUint16 &&
      decoder.dtype != DType::kFloat) {
    return NoKernelFor(decoder.dtype);
  }
  if (has("channels")) {
    const auto channels = node.Get<int64_t>("channels");
    if (channels < 0 || channels == 2 || channels > 4) {
      return InvalidArgument("channels must be 0, 1, 3 or 4, not ", channels);
    }
    decoder.channels = static_cast<int>(channels);
  }
  if (has("expand_animations")) {
    decoder.frames = node.Get<bool>("expand_animations") ? ImageDecoder::Frames::kAllOfGif
                                                         : ImageDecoder::Frames::kFirst;
  }
  if (has("ratio")) {
    ASSIGN_OR_RETURN(decoder.jpeg, JpegReadingOf(node));
  }
  return MakeKernel([decoder](KernelContext& context) { return decoder.Compute(context); });
}

absl::Status ExtractJpegShape(KernelContext& context) {
  ASSIGN_OR_RETURN(const absl::string_view file, ReadText(context.input(0), "contents"));
  ASSIGN_OR_RETURN(const Shape shape, ReadJpegShape(context, file));
  return SetIndices(context, 0, {3}, shape);
}

absl::Status SetJpeg(KernelContext& context, const JpegWriting& options) {
  ASSIGN_OR_RETURN(std::string file, WriteJpeg(context.input(0), options));
  return context.SetOutput(0, Tensor::Scalar(std::move(file)));
}

KernelOr CreateEncodeJpeg(const KernelSetup& setup) {
  const Node& node = setup.node;
  ASSIGN_OR_RETURN(const std::string format, ReadChoice(node, "format", {"", "grayscale", "rgb"}));
  ASSIGN_OR_RETURN(const std::string unit, ReadChoice(node, "density_unit", {"in", "cm"}));
  for (const char* const attr : {"x_density", "y_density"}) {
    if (std::in_range<uint16_t>(node.Get<int64_t>(attr))) continue;
    return InvalidArgument(attr, " must be from 0 to 65535, not ", node.Get<int64_t>(attr));
  }
  const JpegWriting options{.quality = node.Get<int64_t>("quality"),
                            .is_progressive = node.Get<bool>("progressive"),
                            .optimizes_size = node.Get<bool>("optimize_size"),
                            .halves_chroma = node.Get<bool>("chroma_downsampling"),
                            .density_is_metric = unit == "cm",
                            .x_density = static_cast<uint16_t>(node.Get<int64_t>("x_density")),
                            .y_density = static_cast<uint16_t>(node.Get<int64_t>("y_density")),
                            .xmp_metadata = node.Get<std::string>("xmp_metadata")};
  return MakeKernel([=](KernelContext& context) {
    const Tensor& image = context.input(0);
    if (!format.empty() && image.rank() == 3 && image.dim(2) != (format == "rgb" ? 3 : 1)) {
      return InvalidArgument("format '", format, "' does not suit shape ",
                             ShapeText(image.shape()));
    }
    return SetJpeg(context, options);
  });
}

absl::Status EncodeJpegWithQuality(KernelContext& context) {
  ASSIGN_OR_RETURN(const int64_t quality, ReadIndex(context.input(1), "quality"));
  return SetJpeg(context, {.quality = quality});
}

}  // namespace

void RegisterImageFileOps(Registry& registry) {
  const auto add = [&](absl::string_view signature, const ImageDecoder& decoder) {
    registry.Add(PureOp(signature).NeedsRealInputs(), [decoder](const KernelSetup& setup) {
      return CreateImageDecoder(setup.node, decoder);
    });
  };
  const std::string as_jpeg =
      " -> (image: uint8); channels=0, ratio=1, fancy_upscaling=true, "
      "try_recover_truncated=false, acceptable_fraction=1.0, dct_method=''";
  const std::vector<absl::string_view> compressed = {"JPEG", "PNG", "GIF"};
  add("DecodeJpeg(contents: string)" + as_jpeg, {compressed});
  add("DecodeAndCropJpeg(contents: string, crop_window: int32)" + as_jpeg, {.formats = {"JPEG"}});
  add("DecodePng(contents: string) -> (image: dtype); channels=0, dtype=uint8", {compressed});
  add("DecodeGif(contents: string) -> (image: uint8)", {compressed, ImageDecoder::Frames::kAlways});
  add("DecodeBmp(contents: string) -> (image: uint8); channels=0", {.formats = {"BMP"}});
  add("DecodeImage(contents: string) -> (image: dtype); channels=0, dtype=uint8, "
      "expand_animations=true",
      {.formats = {"JPEG", "PNG", "GIF", "BMP"}});
  registry.Add(PureOp("ExtractJpegShape(contents: string) -> (image_shape: output_type); "
                      "output_type=int32")
                   .NeedsRealInputs(),
               Stateless(ExtractJpegShape));
  registry.Add(PureOp("EncodeJpeg(image: uint8) -> (contents: string); format='', quality=95, "
                      "progressive=false, optimize_size=false, chroma_downsampling=true, "
                      "density_unit='in', x_density=300, y_density=300, xmp_metadata=''"),
               CreateEncodeJpeg);
  registry.Add(
      PureOp("EncodeJpegVariableQuality(images: uint8, quality: int32) -> (contents: string)"),
      Stateless(EncodeJpegWithQuality));
}

}  // namespace graphtap
