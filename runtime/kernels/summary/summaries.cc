#include "runtime/kernels/summary/summaries.h"

#include <cfloat>
#include <cmath>

#include "proto/media_encoding.h"
#include "proto/wire.h"
#include "runtime/kernels/cast.h"
#include "runtime/kernels/indices.h"
#include "runtime/kernels/text/strings.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/tensor_proto.h"
#include "runtime/tensor/types.h"

namespace graphtap {
namespace {

absl::StatusOr<Tensor> CastReal(const Tensor& tensor, DType dtype) {
  if (!IsOneOf(kRealTypes + kBoolType, tensor.dtype())) return NoKernelFor(tensor.dtype());
  return CastTo(tensor, dtype);
}

proto::Summary::Value& AddValue(absl::string_view tag, proto::Summary& summary) {
  proto::Summary::Value& value = *summary.add_value();
  value.set_tag(tag.data(), tag.size());
  return value;
}

// Returns each bucket's upper edge. They grow by a tenth, to both sides of zero.
std::vector<double> MakeBucketLimits() {
  std::vector<double> positive = {1e-12};
  while (positive.back() * 1.1 < 1e20) positive.push_back(positive.back() * 1.1);
  positive.push_back(DBL_MAX);
  std::vector<double> limits(positive.size() + 1);
  std::transform(positive.rbegin(), positive.rend(), limits.begin(), std::negate());
  limits.insert(limits.end(), positive.begin(), positive.end());
  return limits;
}

proto::HistogramProto MakeHistogram(std::span<const double> values) {
  static const std::vector<double> kLimits = MakeBucketLimits();
  std::vector<double> counts(kLimits.size());
  proto::HistogramProto histogram;
  histogram.set_min(DBL_MAX);
  histogram.set_max(-DBL_MAX);
  histogram.set_num(static_cast<double>(values.size()));
  for (const double value : values) {
    ++counts[std::upper_bound(kLimits.begin(), kLimits.end() - 1, value) - kLimits.begin()];
    histogram.set_min(std::min(histogram.min(), value));
    histogram.set_max(std::max(histogram.max(), value));
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_squares(histogram.sum_squares() + value * value);
  }
  for (size_t i = 0; i < counts.size(); ++i) {
    // A run of empty buckets becomes one.
    if (counts[i] == 0 && i + 1 < counts.size() && counts[i + 1] == 0) continue;
    histogram.add_bucket_limit(kLimits[i]);
    histogram.add_bucket(counts[i]);
  }
  return histogram;
}

// Calls `fill` for each of the first items of a batch, with a value tagged "TAG/KIND/INDEX".
SummaryOr SummarizeItems(
    const Tensor& tag, absl::string_view kind, const Tensor& batch, int64_t limit,
    absl::FunctionRef<absl::Status(const Tensor&, proto::Summary::Value&)> fill) {
  ASSIGN_OR_RETURN(const absl::string_view name, ReadText(tag, "the tag"));
  if (limit < 1) return InvalidArgument("the number of outputs must be at least 1, not ", limit);
  const Shape shape(batch.shape().begin() + 1, batch.shape().end());
  proto::Summary summary;
  TextBudget budget;
  for (View item = RowMajor(shape); summary.value_size() < std::min(limit, batch.dim(0));
       item.offset += Product(shape)) {
    const std::string suffix = limit == 1 ? "" : absl::StrCat("/", summary.value_size());
    proto::Summary::Value& value = AddValue(absl::StrCat(name, "/", kind, suffix), summary);
    ASSIGN_OR_RETURN(const Tensor tensor, Extracted(batch, item, shape));
    RETURN_IF_ERROR(fill(tensor, value));
    RETURN_IF_ERROR(budget.Spend(value.SpaceUsedLong()));
  }
  return summary;
}

// The largest value becomes 255. If some are negative, zero becomes 128.
absl::StatusOr<Tensor> ScaleToBytes(const Tensor& image, std::span<const uint8_t> bad_color) {
  ASSIGN_OR_RETURN(const Tensor floats, CastReal(image, DType::kFloat));
  ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(DType::kUint8, image.shape()));
  const int64_t channels = image.dim(2);
  const auto values = floats.values<float>();
  const auto is_finite = [&](int64_t index) {
    return std::ranges::all_of(values.subspan(index / channels * channels, channels),
                               [](float value) { return std::isfinite(value); });
  };
  float largest = 0;
  bool is_signed = false;
  for (int64_t i = 0; i < image.size(); ++i) {
    if (!is_finite(i)) continue;
    largest = std::max(largest, std::abs(values[i]));
    is_signed |= values[i] < 0;
  }
  const float levels = is_signed ? 127.0F : 255.0F;
  const float scale = largest < 1e-6F ? 0 : levels / largest;
  const float offset = is_signed ? 128 : 0;
  for (int64_t i = 0; i < image.size(); ++i) {
    const float level = std::fma(values[i], scale, offset);  // Rounded once, as in TensorFlow.
    bytes.mutable_values<uint8_t>()[i] =
        is_finite(i) ? static_cast<uint8_t>(level) : bad_color[i % channels];
  }
  return bytes;
}

}  // namespace

SummaryOr SummarizeScalars(const Tensor& tags, const Tensor& values) {
  if (tags.shape() != values.shape()) {
    return InvalidArgument("tags and values are not the same shape: ", ShapeText(tags.shape()),
                           " != ", ShapeText(values.shape()));
  }
  ASSIGN_OR_RETURN(const Tensor floats, CastReal(values, DType::kFloat));
  proto::Summary summary;
  for (int64_t i = 0; i < tags.size(); ++i) {
    AddValue(tags.values<std::string>()[i], summary).set_simple_value(floats.values<float>()[i]);
  }
  return summary;
}

SummaryOr SummarizeHistogram(const Tensor& tag, const Tensor& values) {
  ASSIGN_OR_RETURN(const absl::string_view name, ReadText(tag, "the tag"));
  ASSIGN_OR_RETURN(const Tensor doubles, CastReal(values, DType::kDouble));
  for (const double value : doubles.values<double>()) {
    if (std::isfinite(value)) continue;
    return InvalidArgument(std::isnan(value) ? "Nan" : "Infinity",
                           " in summary histogram for: ", name);
  }
  proto::Summary summary;
  *AddValue(name, summary).mutable_histo() = MakeHistogram(doubles.values<double>());
  return summary;
}

SummaryOr SummarizeTensor(const Tensor& tag, const Tensor& tensor, const Tensor& metadata) {
  ASSIGN_OR_RETURN(const absl::string_view name, ReadText(tag, "the tag"));
  ASSIGN_OR_RETURN(const absl::string_view serialized, ReadText(metadata, "the metadata"));
  RETURN_IF_ERROR(TextBudget().Spend(tensor.bytes().size()));
  proto::Summary summary;
  proto::Summary::Value& value = AddValue(name, summary);
  *value.mutable_tensor() = ToProto(tensor);
  if (!ParseMessage(serialized, *value.mutable_metadata())) value.mutable_metadata()->Clear();
  return summary;
}

SummaryOr SummarizeImages(const Tensor& tag, const Tensor& images, const Tensor& bad_color,
                          int64_t limit) {
  if (images.rank() != 4 || images.dim(3) < 1 || images.dim(3) == 2 || images.dim(3) > 4) {
    return InvalidArgument("Tensor must be 4-D with last dim 1, 3, or 4, not ",
                           ShapeText(images.shape()));
  }
  if (bad_color.dtype() != DType::kUint8 || bad_color.size() < images.dim(3)) {
    return InvalidArgument("bad_color must have a uint8 for each channel");
  }
  const auto fill = [&](Tensor image, proto::Summary::Value& value) -> absl::Status {
    if (image.dtype() != DType::kUint8) {
      ASSIGN_OR_RETURN(image, ScaleToBytes(image, bad_color.values<uint8_t>()));
    }
    proto::Summary::Image& message = *value.mutable_image();
    ASSIGN_OR_RETURN(
        *message.mutable_encoded_image_string(),
        EncodePng({image.dim(1), image.dim(0), image.dim(2)}, image.values<uint8_t>()));
    message.set_height(static_cast<int32_t>(image.dim(0)));
    message.set_width(static_cast<int32_t>(image.dim(1)));
    message.set_colorspace(static_cast<int32_t>(image.dim(2)));
    return absl::OkStatus();
  };
  return SummarizeItems(tag, "image", images, limit, fill);
}

SummaryOr SummarizeSounds(const Tensor& tag, const Tensor& sounds, const Tensor& sample_rate,
                          int64_t limit) {
  if (sounds.rank() != 2 && sounds.rank() != 3) {
    return InvalidArgument("Tensor must be 3-D or 2-D, got: ", ShapeText(sounds.shape()));
  }
  RETURN_IF_ERROR(CheckRank(sample_rate, 0, "sample_rate"));
  const float rate = sample_rate.values<float>()[0];
  if (!(rate > 0)) return InvalidArgument("sample_rate must be > 0");
  const int64_t channels = sounds.rank() == 2 ? 1 : sounds.dim(2);
  const auto fill = [&](const Tensor& sound, proto::Summary::Value& value) -> absl::Status {
    proto::Summary::Audio& audio = *value.mutable_audio();
    ASSIGN_OR_RETURN(*audio.mutable_encoded_audio_string(),
                     EncodeWav(std::max(std::lrint(rate), 1L), channels, sound.values<float>()));
    audio.set_sample_rate(rate);
    audio.set_num_channels(channels);
    audio.set_length_frames(sound.dim(0));
    audio.set_content_type("audio/wav");
    return absl::OkStatus();
  };
  return SummarizeItems(tag, "audio", sounds, limit, fill);
}

absl::Status AppendSummaries(const Tensor& serialized, proto::Summary& summary) {
  for (const std::string& bytes : serialized.values<std::string>()) {
    if (!summary.MergeFromString(bytes)) {
      return InvalidArgument("Could not parse one of the summary inputs");
    }
  }
  return absl::OkStatus();
}

}  // namespace graphtap
