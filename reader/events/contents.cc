#include "graphtap/reader/contents.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "graphtap/proto/event.pb.h"
#include "graphtap/proto/example.pb.h"
#include "graphtap/proto/hparams.pb.h"
#include "proto/request_context.h"
#include "proto/wire.h"
#include "reader/events/tensor_numbers.h"

namespace graphtap {
namespace {

constexpr int64_t kMaxBuckets = 1'000'000;
constexpr int64_t kMaxRepeats = 300;  // A shape is only a claim, unless the record's size backs it.

// Returns an empty message if the value is encoded in another way.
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
Histogram FromLimits(const proto::HistogramProto& old, uint64_t nonfinite) {
  Histogram histogram{.count = old.num(), .nonfinite = nonfinite};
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

// Returns every field with that number, as far as the message is well formed. Media can be large,
// so nothing is copied.
std::vector<absl::string_view> AllBytes(absl::string_view message, int number) {
  std::vector<absl::string_view> all;
  try {
    for (WireReader reader(message); reader.Next(BytesField(number));) {
      all.push_back(reader.GetBytes());
    }
  } catch (const MalformedMessage&) {
    return all;
  }
  return all;
}

absl::string_view LastBytes(absl::string_view message, int number) {
  const std::vector<absl::string_view> all = AllBytes(message, number);
  return all.empty() ? "" : all.back();
}

// Returns the fields `inner` of a summary value's field `outer`.
std::vector<absl::string_view> InnerBytes(const Value& value, int outer, int inner) {
  const std::vector<absl::string_view> found = AllBytes(value.encoded, outer);
  return found.empty() ? found : AllBytes(found.back(), inner);
}

std::vector<absl::string_view> TensorStrings(const Value& value) {
  return InnerBytes(value, proto::Summary::Value::kTensorFieldNumber,
                    proto::TensorProto::kStringValFieldNumber);
}

// Returns the TypedRecord that says which requests the value belongs to.
absl::string_view RecordWithRequests(const Value& value) {
  if (value.has_graph_step) return FindBytes(value.record, proto::Event::kTypedRecordFieldNumber);
  return value.encoding == Value::Encoding::kTypedRecord ? value.encoded : "";
}

// For a failed request whose record is from before the daemon noted outcomes.
Outcome GuessOutcome(const RequestOutcome& request) {
  if (request.run_seconds > 0) return Outcome::kModelError;
  const bool is_refusal = request.http_status == 429 || request.http_status >= 500;
  return is_refusal ? Outcome::kRefused : Outcome::kMalformed;
}

Media Sniff(absl::string_view bytes) {
  constexpr std::array<std::pair<absl::string_view, absl::string_view>, 4> kMagics = {
      {{"\x89PNG", "png"}, {"\xff\xd8\xff", "jpg"}, {"GIF8", "gif"}, {"RIFF", "wav"}}};
  for (const auto& [magic, extension] : kMagics) {
    if (absl::StartsWith(bytes, magic)) return {extension, bytes};
  }
  return {"bin", bytes};
}

TensorInfo Describe(absl::string_view tensor) try {
  WireReader reader(tensor);
  const int dtype =
      reader.Next(VarintField(proto::TensorProto::kDtypeFieldNumber)) ? reader.GetVarint<int>() : 0;
  TensorInfo info{
      absl::AsciiStrToLower(absl::StripPrefix(proto::DataType_Name(dtype), "DT_")), {}, tensor};
  proto::TensorShapeProto shape;
  ParseMessage(FindBytes(tensor, proto::TensorProto::kTensorShapeFieldNumber), shape);
  for (const auto& dim : shape.dim()) info.shape.push_back(dim.size());
  return info;
} catch (const MalformedMessage&) {
  return {"invalid", {}, tensor};
}

}  // namespace

std::optional<Histogram> DecodeHistogram(const Value& value) {
  if (value.kind != Kind::kHistogram) return std::nullopt;
  proto::Summary::Value message = ParseSummaryValue(value);
  if (message.has_histo()) return FromLimits(message.histo(), message.nonfinite());
  const auto numbers =
      TensorNumbers(std::move(*message.mutable_tensor()),
                    std::min(3 * kMaxBuckets, kMaxRepeats + std::ssize(value.encoded)));
  if (!numbers || numbers->size() % 3 != 0) return std::nullopt;
  Histogram histogram;
  for (size_t i = 0; i < numbers->size(); i += 3) {
    histogram.buckets.push_back(
        {(*numbers)[i].nearest, (*numbers)[i + 1].nearest, (*numbers)[i + 2].nearest});
    histogram.count += histogram.buckets.back().count;
  }
  return histogram;
}

std::vector<Media> DecodeMedia(const Value& value) {
  using proto::Summary;
  if (value.kind != Kind::kImage && value.kind != Kind::kAudio) return {};
  const bool is_image = value.kind == Kind::kImage;
  const std::vector<absl::string_view> old_form =
      is_image ? InnerBytes(value, Summary::Value::kImageFieldNumber,
                            Summary::Image::kEncodedImageStringFieldNumber)
               : InnerBytes(value, Summary::Value::kAudioFieldNumber,
                            Summary::Audio::kEncodedAudioStringFieldNumber);
  if (!old_form.empty()) return {Sniff(old_form.back())};
  // Images follow their width and height. Each clip is followed by its label.
  const std::vector<absl::string_view> strings = TensorStrings(value);
  std::vector<Media> all;
  const size_t first = is_image ? 2 : 0;
  const size_t stride = is_image ? 1 : 2;
  for (size_t i = first; i < strings.size(); i += stride) all.push_back(Sniff(strings[i]));
  return all;
}

std::vector<absl::string_view> DecodeTexts(const Value& value) {
  return value.kind == Kind::kText ? TensorStrings(value) : std::vector<absl::string_view>();
}

std::vector<TensorInfo> DecodeTensors(const Value& value) {
  const bool is_typed = value.encoding == Value::Encoding::kTypedRecord;
  if (!is_typed && value.encoding != Value::Encoding::kSummaryValue) return {};
  const int field = is_typed ? int{proto::TypedRecord::kTensorsFieldNumber}
                             : proto::Summary::Value::kTensorFieldNumber;
  std::vector<TensorInfo> all;
  for (const absl::string_view tensor : AllBytes(value.encoded, field))
    all.push_back(Describe(tensor));
  return all;
}

std::optional<std::string> ReencodeTensor(const TensorInfo& tensor) {
  if (tensor.dtype != "half" && tensor.dtype != "bfloat16" && tensor.dtype != "uint8")
    return std::nullopt;
  if (!LastBytes(tensor.serialized, proto::TensorProto::kTensorContentFieldNumber).empty())
    return std::nullopt;
  proto::TensorProto message;
  if (!ParseMessage(tensor.serialized, message)) return std::nullopt;
  NormalizeValueLists(message);
  return message.SerializeAsString();
}

std::optional<RequestOutcome> DecodeRequestOutcome(const Value& value) try {
  using proto::Request;
  if (value.kind != Kind::kRequest) return std::nullopt;
  RequestOutcome outcome;
  std::optional<int64_t> version;
  uint32_t http_status = 0;
  int code = 0;
  int stored_outcome = 0;
  WireReader request(FindBytes(value.encoded, proto::TypedRecord::kRequestFieldNumber));
  while (request.Next()) {
    switch (request.key()) {
      case VarintField(Request::kHttpStatusFieldNumber):
        http_status = request.GetVarint<uint32_t>();
        break;
      case VarintField(Request::kCodeFieldNumber):
        code = request.GetVarint<int>();
        break;
      case VarintField(Request::kVersionFieldNumber):
        version = request.GetVarint<int64_t>();
        break;
      case VarintField(Request::kOutcomeFieldNumber):
        stored_outcome = request.GetVarint<int>();
        break;
      case VarintField(Request::kQueueNanosecondsFieldNumber):
        outcome.queue_seconds = static_cast<double>(request.GetVarint<int64_t>()) / 1e9;
        break;
      case VarintField(Request::kRunNanosecondsFieldNumber):
        outcome.run_seconds = static_cast<double>(request.GetVarint<int64_t>()) / 1e9;
        break;
      default:
        request.Skip();
    }
  }
  static_cast<ReplyClass&>(outcome) =
      ReplyClass::FromNumbers(version, http_status, code, stored_outcome);
  if (outcome.outcome == Outcome::kOk && http_status >= 400)
    outcome.outcome = GuessOutcome(outcome);
  return outcome;
} catch (const MalformedMessage&) {
  return std::nullopt;
}

std::optional<RequestInfo> DecodeRequest(const Value& value) {
  using proto::Request;
  if (value.kind != Kind::kRequest) return std::nullopt;
  const absl::string_view encoded =
      LastBytes(value.encoded, proto::TypedRecord::kRequestFieldNumber);
  Request message;
  if (!ParseMessage(encoded, message)) return std::nullopt;
  const auto named_tensors = [&](int field) {
    std::vector<Payload::NamedTensor> all;
    for (const absl::string_view named : AllBytes(encoded, field)) {
      all.push_back({LastBytes(named, Request::NamedTensor::kNameFieldNumber),
                     Describe(LastBytes(named, Request::NamedTensor::kTensorFieldNumber))});
    }
    return all;
  };
  RequestInfo info{{.signature = message.signature(),
                    .inputs = named_tensors(Request::kInputsFieldNumber),
                    .outputs = named_tensors(Request::kOutputsFieldNumber),
                    .body = message.body(),
                    .omitted = {message.omitted().begin(), message.omitted().end()},
                    .payload_is_cut = message.payload_is_cut(),
                    .payload_has_expired = !message.expired().empty()}};
  const RequestOutcome outcome = DecodeRequestOutcome(value).value_or(RequestOutcome());
  info.http_status = outcome.http_status;
  info.code = outcome.code;
  info.outcome = outcome.outcome;
  info.version = outcome.version;
  info.queue_seconds = outcome.queue_seconds;
  info.run_seconds = outcome.run_seconds;
  info.method = message.method();
  info.batch_size = std::max(1, static_cast<int>(message.batch_size()));
  if (!message.protocol().empty()) info.protocol = message.protocol();
  return info;
}

std::optional<Payload> DecodePayload(const Value& value) {
  using proto::BlackBox;
  if (value.kind == Kind::kRequest) return DecodeRequest(value);
  if (value.encoding != Value::Encoding::kTypedRecord) return std::nullopt;
  const absl::string_view box = LastBytes(value.encoded, proto::TypedRecord::kBlackBoxFieldNumber);
  if (box.empty()) return std::nullopt;
  // A black box has all the tensors of a list or none.
  const auto named_tensors = [&](int names_field, int tensors_field) {
    const std::vector<absl::string_view> names = AllBytes(box, names_field);
    const std::vector<absl::string_view> tensors = AllBytes(box, tensors_field);
    std::vector<Payload::NamedTensor> all;
    for (size_t i = 0; i < names.size() && names.size() == tensors.size(); ++i)
      all.push_back({names[i], Describe(tensors[i])});
    return all;
  };
  Payload payload{
      .signature = std::string(LastBytes(box, BlackBox::kSignatureFieldNumber)),
      .inputs = named_tensors(BlackBox::kFeedsFieldNumber, BlackBox::kFeedValuesFieldNumber),
      .outputs = named_tensors(BlackBox::kFetchesFieldNumber, BlackBox::kFetchValuesFieldNumber),
      .payload_has_expired = !AllBytes(box, BlackBox::kExpiredFieldNumber).empty()};
  for (const absl::string_view key : AllBytes(box, BlackBox::kOmittedFieldNumber))
    payload.omitted.emplace_back(key);
  return payload;
}

absl::string_view DecodeSource(const Value& value) {
  if (value.encoding != Value::Encoding::kTypedRecord) return "";
  return FindBytes(value.encoded, proto::TypedRecord::kSourceFieldNumber);
}

absl::string_view DecodeReport(const Value& value) {
  if (value.encoding != Value::Encoding::kTypedRecord) return "";
  return FindBytes(value.encoded, proto::TypedRecord::kReportFieldNumber);
}

absl::string_view DecodeTrace(const Value& value) {
  if (value.encoding != Value::Encoding::kTypedRecord) return "";
  return FindBytes(value.encoded, proto::TypedRecord::kTraceFieldNumber);
}

std::vector<absl::string_view> DecodeBatch(const Value& value) {
  return AllBytes(RecordWithRequests(value), proto::TypedRecord::kBatchFieldNumber);
}

std::vector<absl::string_view> DecodeRequestIds(const Value& value) {
  if (value.request_id.empty()) return {};
  std::vector<absl::string_view> ids = DecodeBatch(value);
  ids.insert(ids.begin(), value.request_id);
  return ids;
}

std::vector<RequestContext> DecodeContexts(const Value& value) {
  using Fields = proto::RequestContext;
  std::vector<RequestContext> all;
  for (const absl::string_view encoded :
       AllBytes(RecordWithRequests(value), proto::TypedRecord::kContextsFieldNumber)) {
    RequestContext& context = all.emplace_back();
    context.traceparent = LastBytes(encoded, Fields::kTraceparentFieldNumber);
    context.trace_id = TraceIdOf(context.traceparent);
    for (const absl::string_view header : AllBytes(encoded, Fields::kHeadersFieldNumber)) {
      context.headers.emplace_back(LastBytes(header, Fields::Header::kNameFieldNumber),
                                   LastBytes(header, Fields::Header::kValueFieldNumber));
    }
  }
  return all;
}

std::optional<RequestContext> DecodeOwnContext(const Value& value) {
  if (value.request_id.empty()) return std::nullopt;
  std::vector<RequestContext> contexts = DecodeContexts(value);
  if (contexts.size() != 1 || !DecodeBatch(value).empty()) return std::nullopt;
  return std::move(contexts[0]);
}

std::string DecodePluginName(const Value& value) {
  return ParseSummaryValue(value).metadata().plugin_data().plugin_name();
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
