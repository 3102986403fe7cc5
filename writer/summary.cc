#include "graphtap/writer/summary.h"

#include <cmath>

#include "base/text.h"
#include "writer/event_encoding.h"

namespace graphtap {
namespace {

using Value = proto::Summary::Value;

// Buckets of equal width, as many as TensorFlow 2 makes.
proto::HistogramProto MakeHistogram(std::span<const double> values) {
  constexpr int kBuckets = 30;
  double min = INFINITY;
  double max = -INFINITY;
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

}  // namespace

Summary& Summary::Scalar(absl::string_view tag, double value) {
  // One tag that is not UTF-8 stops TensorBoard from reading on.
  if (!IsValidUtf8(tag)) return Scalar(ToValidUtf8(tag), value);
  WireWriter summary(serialized_);
  WireWriter writer(summary, proto::Summary::kValueFieldNumber);
  AddBytes(writer, Value::kTagFieldNumber, tag);
  const auto rounded = static_cast<float>(value);
  writer.add_float(Value::kSimpleValueFieldNumber, rounded);
  if (rounded != value && !std::isnan(value))
    writer.add_double(Value::kExactValueFieldNumber, value);
  return *this;
}

Summary& Summary::Histogram(absl::string_view tag, std::span<const double> values) {
  proto::Summary summary;
  Value& value = *summary.add_value();
  value.set_tag(ToValidUtf8(tag));
  *value.mutable_histo() = MakeHistogram(values);
  summary.AppendToString(&serialized_);
  return *this;
}

Summary& Summary::Text(absl::string_view tag, absl::string_view text) {
  AppendTextValue(ToValidUtf8(tag), ToValidUtf8(text), serialized_);
  return *this;
}

bool Summary::Merge(absl::string_view serialized) {
  // Much plain text parses as a message, so the fields must also make sense.
  proto::Summary summary;
  const auto is_sound = [](const Value& value) {
    return !value.tag().empty() && IsValidUtf8(value.tag()) &&
           value.value_case() != Value::VALUE_NOT_SET;
  };
  if (!ParseMessage(serialized, summary) || summary.value().empty() ||
      !std::ranges::all_of(summary.value(), is_sound)) {
    return false;
  }
  serialized_.append(serialized.data(), serialized.size());
  return true;
}

}  // namespace graphtap
