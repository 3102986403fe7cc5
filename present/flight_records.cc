#include "present/flight_records.h"

#include <absl/strings/str_cat.h>

#include "proto/wire.h"

namespace graphtap {
namespace {

template <typename Message>
bool ParsePart(const Value& value, int field, Message& message) {
  if (value.encoding != Value::Encoding::kTypedRecord) return false;
  const absl::string_view bytes = FindBytes(value.encoded, field);
  return !bytes.empty() && ParseMessage(bytes, message);
}

void AddStatistics(const proto::Statistics& statistics, Json& json) {
  json.Key("min").Number(statistics.min());
  json.Key("max").Number(statistics.max());
  json.Key("mean").Number(statistics.mean());
  json.Key("std").Number(statistics.std());
  json.Key("nonfinite").Number(statistics.nonfinite());
}

}  // namespace

std::optional<proto::BlackBox> DecodeBlackBox(const Value& value) {
  proto::BlackBox box;
  if (ParsePart(value, proto::TypedRecord::kBlackBoxFieldNumber, box)) return box;
  proto::Request request;
  if (!ParsePart(value, proto::TypedRecord::kRequestFieldNumber, request) ||
      !request.has_black_box()) {
    return std::nullopt;
  }
  box = request.black_box();
  *box.mutable_omitted() = request.omitted();
  *box.mutable_expired() = request.expired();
  for (const auto& input : request.inputs()) *box.add_feed_values() = input.tensor();
  for (const auto& output : request.outputs()) *box.add_fetch_values() = output.tensor();
  if (box.feed_values_size() != box.feeds_size()) box.clear_feed_values();
  if (box.fetch_values_size() != box.fetches_size()) box.clear_fetch_values();
  return box;
}

void AddNumerics(const Value& value, Json& json) {
  proto::Numerics numerics;
  if (!ParsePart(value, proto::TypedRecord::kNumericsFieldNumber, numerics)) return;
  json.Key("op").String(numerics.op());
  json.Key("inputs").Array(numerics.inputs(), [&](const proto::Numerics::Input& input) {
    json.Object([&] {
      json.Key("name").String(input.name());
      json.Key("dtype").String(input.dtype());
      json.Key("shape").Array(input.shape(), [&](int64_t size) { json.Number(size); });
      if (input.has_statistics()) AddStatistics(input.statistics(), json);
    });
  });
}

void AddBlackBox(const proto::BlackBox& box, Json& json) {
  json.Key("model").String(box.model());
  json.Key("fingerprint").String(box.fingerprint());
  json.Key("feeds").Array(box.feeds(), [&](const std::string& name) { json.String(name); });
  json.Key("has_feeds").Bool(box.feed_values_size() == box.feeds_size());
  json.Key("random_draws").Number(box.draws_size());
  json.Key("changes").Number(box.changes());
  json.Key("taps").Array(box.taps(), [&](const proto::BlackBox::TapValue& tap) {
    json.Object([&] {
      json.Key("step").Number(tap.step());
      json.Key("tag").String(tap.tag());
      AddStatistics(tap.statistics(), json);
    });
  });
}

std::string DescribeStatistics(const proto::Statistics& statistics) {
  return absl::StrCat(
      "min ", FormatNumber(statistics.min()), ", max ", FormatNumber(statistics.max()), ", mean ",
      FormatNumber(statistics.mean()), ", std ", FormatNumber(statistics.std()),
      statistics.nonfinite() > 0 ? absl::StrCat(", ", statistics.nonfinite(), " not finite") : "");
}

}  // namespace graphtap
