#include "graphtap/writer/summary.h"

#include <cmath>

#include <absl/strings/str_join.h>

#include "base/overloaded.h"
#include "base/status.h"
#include "base/text.h"
#include "graphtap/base/clock.h"
#include "graphtap/proto/hparams.pb.h"
#include "graphtap/proto/record_reader.h"
#include "proto/media_encoding.h"
#include "writer/event_encoding.h"

namespace graphtap {
namespace {

using Value = proto::Summary::Value;

// Makes buckets of equal width, as many as TensorFlow 2 does.
template <typename T>
proto::HistogramProto MakeHistogram(std::span<const T> values) {
  constexpr int kBuckets = 30;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    min = std::min(min, value);
    max = std::max(max, value);
  }
  proto::HistogramProto histogram;
  if (min > max) return histogram;
  histogram.set_min(min);
  histogram.set_max(max);
  const int buckets = min == max ? 1 : kBuckets;
  for (int i = 1; i <= buckets; ++i) {
    histogram.add_bucket_limit(std::lerp(min, max, static_cast<double>(i) / buckets));
    histogram.add_bucket(0);
  }
  const auto& limits = histogram.bucket_limit();
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    histogram.set_num(histogram.num() + 1);
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_squares(histogram.sum_squares() + value * value);
    const auto bucket = std::upper_bound(limits.begin(), limits.end() - 1, value) - limits.begin();
    ++histogram.mutable_bucket()->at(static_cast<int>(bucket));
  }
  return histogram;
}

void AppendValue(absl::string_view tag, std::string& out, const auto& fill) {
  proto::Summary summary;
  Value& value = *summary.add_value();
  value.set_tag(ToValidUtf8(tag));
  fill(value);
  std::ignore = summary.AppendToString(&out);  // It fails only past 2 GiB, which callers refuse.
}

template <typename T>
void AppendHistogram(absl::string_view tag, std::span<const T> values, std::string& out) {
  AppendValue(tag, out, [&](Value& value) {
    *value.mutable_histo() = MakeHistogram(values);
    value.set_nonfinite(values.size() - static_cast<uint64_t>(value.histo().num()));
  });
}

template <typename T>
absl::Status AppendTensor(absl::string_view tag, proto::DataType dtype, std::span<const T> values,
                          std::span<const int64_t> shape, std::string& out) {
  uint64_t count = 1;
  const auto multiply = [&](int64_t size) {
    return size >= 0 && !__builtin_mul_overflow(count, size, &count);
  };
  if (!std::ranges::all_of(shape, multiply) || count != values.size()) {
    return InvalidArgument(values.size(), " values do not fill the shape [",
                           absl::StrJoin(shape, ","), "]");
  }
  if (values.size_bytes() > kMaxRecordBytes) return InvalidArgument("a tensor cannot exceed 1 GiB");
  AppendValue(tag, out, [&](Value& value) {
    proto::TensorProto& tensor = *value.mutable_tensor();
    tensor.set_dtype(dtype);
    tensor.set_tensor_content(values.data(), values.size_bytes());
    proto::TensorShapeProto& dims = *tensor.mutable_tensor_shape();
    for (const int64_t size : shape) dims.add_dim()->set_size(size);
  });
  return absl::OkStatus();
}

}  // namespace

Summary& Summary::Scalar(absl::string_view tag, Number value) {
  AppendScalarValue(tag, value, serialized_);
  return *this;
}

Summary& Summary::Histogram(absl::string_view tag, std::span<const double> values) {
  AppendHistogram(tag, values, serialized_);
  return *this;
}

Summary& Summary::Histogram(absl::string_view tag, std::span<const float> values) {
  AppendHistogram(tag, values, serialized_);
  return *this;
}

Summary& Summary::Text(absl::string_view tag, absl::string_view text) {
  AppendTextValue(ToValidUtf8(tag), ToValidUtf8(text), serialized_);
  return *this;
}

Summary& Summary::Image(absl::string_view tag, const Pixels& pixels) {
  const absl::StatusOr<std::string> png =
      EncodePng({pixels.width, pixels.height, pixels.channels}, pixels.bytes);
  if (!png.ok()) return KeepError(tag, png.status());
  return EncodedImage(tag, *png, pixels.width, pixels.height);
}

Summary& Summary::EncodedImage(absl::string_view tag, absl::string_view file, int width,
                               int height) {
  if (file.size() > kMaxRecordBytes)
    return KeepError(tag, InvalidArgument("an image cannot exceed 1 GiB"));
  AppendValue(tag, serialized_, [&](Value& value) {
    value.mutable_image()->set_width(width);
    value.mutable_image()->set_height(height);
    value.mutable_image()->set_encoded_image_string(file.data(), file.size());
  });
  return *this;
}

Summary& Summary::Audio(absl::string_view tag, const Sound& sound) {
  absl::StatusOr<std::string> wav = EncodeWav(sound.sample_rate, sound.channels, sound.samples);
  if (!wav.ok()) return KeepError(tag, wav.status());
  AppendValue(tag, serialized_, [&](Value& value) {
    proto::Summary::Audio& audio = *value.mutable_audio();
    audio.set_sample_rate(static_cast<float>(sound.sample_rate));
    audio.set_num_channels(sound.channels);
    audio.set_length_frames(std::ssize(sound.samples) / sound.channels);
    audio.set_content_type("audio/wav");
    audio.set_encoded_audio_string(*std::move(wav));
  });
  return *this;
}

Summary& Summary::Tensor(absl::string_view tag, std::span<const float> values,
                         std::span<const int64_t> shape) {
  return KeepError(tag, AppendTensor(tag, proto::DT_FLOAT, values, shape, serialized_));
}

Summary& Summary::Tensor(absl::string_view tag, std::span<const double> values,
                         std::span<const int64_t> shape) {
  return KeepError(tag, AppendTensor(tag, proto::DT_DOUBLE, values, shape, serialized_));
}

Summary& Summary::Tensor(absl::string_view tag, std::span<const int32_t> values,
                         std::span<const int64_t> shape) {
  return KeepError(tag, AppendTensor(tag, proto::DT_INT32, values, shape, serialized_));
}

Summary& Summary::Tensor(absl::string_view tag, std::span<const int64_t> values,
                         std::span<const int64_t> shape) {
  return KeepError(tag, AppendTensor(tag, proto::DT_INT64, values, shape, serialized_));
}

Summary& Summary::HParams(const std::map<std::string, HParamValue>& values) {
  proto::HParamsPluginData data;
  data.mutable_session_start_info()->set_start_time_secs(ToWallTime(SystemClock().Now()));
  for (const auto& [name, setting] : values) {
    auto& entry = *data.mutable_session_start_info()->add_hparams();
    entry.set_key(ToValidUtf8(name));
    auto& stored = *entry.mutable_value();
    std::visit(
        Overloaded{[&](double number) { stored.set_number_value(number); },
                   [&](bool flag) { stored.set_bool_value(flag); },
                   [&](const std::string& text) { stored.set_string_value(ToValidUtf8(text)); }},
        setting);
  }
  // The plugin looks under this tag, and wants a tensor there though it reads only the metadata.
  AppendValue("_hparams_/session_start_info", serialized_, [&](Value& value) {
    value.mutable_metadata()->mutable_plugin_data()->set_plugin_name("hparams");
    value.mutable_metadata()->mutable_plugin_data()->set_content(data.SerializeAsString());
    value.mutable_tensor()->set_dtype(proto::DT_FLOAT);
    value.mutable_tensor()->add_float_val(0);
  });
  return *this;
}

Summary& Summary::KeepError(absl::string_view tag, const absl::Status& status) {
  status_.Update(Within(absl::StrCat("tag '", tag, "'"), status));
  return *this;
}

bool Summary::Merge(absl::string_view serialized) {
  // Much plain text parses as a message, so the fields must also make sense.
  proto::Summary summary;
  const auto is_valid = [](const Value& value) {
    return !value.tag().empty() && IsValidUtf8(value.tag()) &&
           value.value_case() != Value::VALUE_NOT_SET;
  };
  if (!ParseMessage(serialized, summary) || summary.value().empty() ||
      !std::ranges::all_of(summary.value(), is_valid)) {
    return false;
  }
  serialized_.append(serialized.data(), serialized.size());
  return true;
}

}  // namespace graphtap
