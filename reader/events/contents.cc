#include "graphtap/reader/contents.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "graphtap/proto/event.pb.h"
#include "graphtap/proto/example.pb.h"
#include "graphtap/proto/hparams.pb.h"
#include "proto/wire.h"
#include "reader/events/tensor_numbers.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxBuckets = 1'000'000;

// An empty message if the value is encoded in another way.
template <typename Message>
Message Parse(const Value& value, Value::Encoding encoding) {
  Message message;
  if (value.encoding != encoding || !ParseMessage(value.encoded, message)) message.Clear();
  return message;
}

proto::Summary::Value ParseSummaryValue(const Value& value) {
  return Parse<proto::Summary::Value>(value, Value::Encoding::kSummaryValue);
}

// The old form has only upper edges, and reaches far past the data at both ends.
Histogram FromLimits(const proto::HistogramProto& old) {
  Histogram histogram{.count = old.num()};
  int first = 0;
  int end = std::min(old.bucket_size(), old.bucket_limit_size());
  while (first < end && old.bucket(first) == 0) ++first;
  while (first < end && old.bucket(end - 1) == 0) --end;
  for (int i = first; i < end; ++i) {
    histogram.buckets.push_back({i == first ? old.min() : old.bucket_limit(i - 1),
                                 i == end - 1 ? old.max() : old.bucket_limit(i), old.bucket(i)});
  }
  return histogram;
}

Media Sniff(std::string bytes) {
  constexpr std::array<std::pair<absl::string_view, absl::string_view>, 4> kMagics = {
      {{"\x89PNG", "png"}, {"\xff\xd8\xff", "jpg"}, {"GIF8", "gif"}, {"RIFF", "wav"}}};
  for (const auto& [magic, extension] : kMagics) {
    if (absl::StartsWith(bytes, magic)) return {extension, std::move(bytes)};
  }
  return {"bin", std::move(bytes)};
}

TensorInfo Describe(const proto::TensorProto& tensor) {
  TensorInfo info{
      absl::AsciiStrToLower(absl::StripPrefix(proto::DataType_Name(tensor.dtype()), "DT_"))};
  for (const auto& dim : tensor.tensor_shape().dim()) info.shape.push_back(dim.size());
  info.serialized = tensor.SerializeAsString();
  return info;
}

}  // namespace

std::optional<Histogram> DecodeHistogram(const Value& value) {
  if (value.kind != Kind::kHistogram) return std::nullopt;
  proto::Summary::Value message = ParseSummaryValue(value);
  if (message.has_histo()) return FromLimits(message.histo());
  const auto numbers = TensorNumbers(message.tensor(), 3 * kMaxBuckets);
  if (!numbers || numbers->size() % 3 != 0) return std::nullopt;
  Histogram histogram;
  for (size_t i = 0; i < numbers->size(); i += 3) {
    histogram.buckets.push_back({(*numbers)[i], (*numbers)[i + 1], (*numbers)[i + 2]});
    histogram.count += histogram.buckets.back().count;
  }
  return histogram;
}

std::vector<Media> DecodeMedia(const Value& value) {
  if (value.kind != Kind::kImage && value.kind != Kind::kAudio) return {};
  const proto::Summary::Value message = ParseSummaryValue(value);
  if (message.has_image()) return {Sniff(message.image().encoded_image_string())};
  if (message.has_audio()) return {Sniff(message.audio().encoded_audio_string())};
  // Images follow their width and height. Each clip is followed by its label.
  const bool is_image = value.kind == Kind::kImage;
  std::vector<Media> all;
  for (int i = is_image ? 2 : 0; i < message.tensor().string_val_size(); i += is_image ? 1 : 2) {
    all.push_back(Sniff(message.tensor().string_val(i)));
  }
  return all;
}

std::vector<std::string> DecodeTexts(const Value& value) {
  if (value.kind != Kind::kText) return {};
  const proto::Summary::Value message = ParseSummaryValue(value);
  return {message.tensor().string_val().begin(), message.tensor().string_val().end()};
}

std::vector<TensorInfo> DecodeTensors(const Value& value) {
  if (const auto message = ParseSummaryValue(value); message.has_tensor())
    return {Describe(message.tensor())};
  std::vector<TensorInfo> all;
  const auto record = Parse<proto::TypedRecord>(value, Value::Encoding::kTypedRecord);
  for (const proto::TensorProto& tensor : record.tensors()) all.push_back(Describe(tensor));
  return all;
}

std::vector<HParam> DecodeHParams(const Value& value) {
  if (value.kind != Kind::kOther) return {};
  const proto::Summary::Value message = ParseSummaryValue(value);
  const auto& plugin = message.metadata().plugin_data();
  proto::HParamsPluginData data;
  if (plugin.plugin_name() != "hparams" || !data.ParseFromString(plugin.content())) return {};
  std::vector<HParam> all;
  for (const auto& entry : data.session_start_info().hparams()) {
    HParam& param = all.emplace_back(HParam{entry.key(), entry.value().string_value()});
    if (entry.value().has_number_value()) param.value = entry.value().number_value();
    if (entry.value().has_bool_value()) param.value = entry.value().bool_value();
  }
  std::ranges::sort(all, {}, &HParam::name);
  return all;
}

std::vector<Feature> DecodeFeatures(const Value& value) {
  const auto example = Parse<proto::Example>(value, Value::Encoding::kExample);
  const auto copy = [](const auto& list) {
    return std::vector(list.value().begin(), list.value().end());
  };
  std::vector<Feature> all;
  for (const auto& entry : example.features().feature()) {
    Feature& feature = all.emplace_back(Feature{entry.key(), copy(entry.value().bytes_list())});
    if (entry.value().has_float_list()) feature.values = copy(entry.value().float_list());
    if (entry.value().has_int64_list()) feature.values = copy(entry.value().int64_list());
  }
  std::ranges::sort(all, {}, &Feature::name);
  return all;
}

}  // namespace graphtap
