#include "present/json_line.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "base/overloaded.h"
#include "graphtap/proto/profile.pb.h"
#include "graphtap/reader/contents.h"
#include "present/describe.h"
#include "present/drift_report.h"
#include "present/flight_records.h"
#include "proto/wire.h"

namespace graphtap {
namespace {

void AddText(absl::string_view text, Json& json) {
  json.Key("text").String(text);
  if (!IsValidUtf8(text)) json.Key("text_base64").String(absl::Base64Escape(text));
}

void AddHistogram(const Histogram& histogram, Json& json) {
  json.Key("value").Object([&] {
    json.Key("count").Number(histogram.count);
    if (histogram.nonfinite > 0) json.Key("nonfinite").Number(histogram.nonfinite);
    json.Key("buckets").Array(histogram.buckets, [&](const Histogram::Bucket& bucket) {
      json.Array(std::array{bucket.left, bucket.right, bucket.count},
                 [&](double number) { json.Number(number); });
    });
  });
}

void AddHParams(const std::vector<HParam>& params, Json& json) {
  json.Key("value").Object([&] {
    for (const auto& [name, value] : params) {
      json.Key(name);
      std::visit(Overloaded{[&](double number) { json.Number(number); },
                            [&](bool flag) { json.Bool(flag); },
                            [&](const std::string& text) { json.String(text); }},
                 value);
    }
  });
}

// Bytes that are not text become {"base64": ...}.
void AddFeatures(const std::vector<Feature>& features, Json& json) {
  const auto add_bytes = [&](const std::string& bytes) { WriteExactBytes(bytes, json); };
  const Overloaded add_item{add_bytes, [&](auto number)
                              requires std::is_arithmetic_v<decltype(number)>
                            { json.Number(number); }};
  json.Key("value").Object([&] {
    for (const Feature& feature : features) {
      std::visit([&](const auto& items) { json.Key(feature.name).Array(items, add_item); },
                 feature.values);
    }
  });
}

void AddPayload(const Payload& payload, TensorForm form, Json& json) {
  const auto add_tensors = [&](absl::string_view key, const auto& tensors) {
    if (tensors.empty()) return;
    json.Key(key).Object([&] {
      for (const auto& [name, tensor] : tensors) WriteStoredTensor(tensor, form, json.Key(name));
    });
  };
  add_tensors("inputs", payload.inputs);
  add_tensors("outputs", payload.outputs);
  if (!payload.body.empty()) json.Key("body").String(payload.body);
  if (!IsValidUtf8(payload.body)) json.Key("body_base64").String(absl::Base64Escape(payload.body));
  if (payload.payload_is_cut) json.Key("payload_is_cut").Bool(true);
  if (payload.payload_has_expired) json.Key("payload_has_expired").Bool(true);
  if (!payload.omitted.empty())
    json.Key("omitted").Array(payload.omitted, [&](const std::string& key) { json.String(key); });
}

void AddContext(const RequestContext& context, Json& json) {
  if (!context.trace_id.empty()) {
    json.Key("trace_id").String(context.trace_id);
    json.Key("traceparent").String(context.traceparent);
  }
  if (context.headers.empty()) return;
  json.Key("headers").Object([&] {
    for (const auto& [name, text] : context.headers) WriteExactBytes(text, json.Key(name));
  });
}

void AddRequest(const RequestInfo& request, TensorForm form, Json& json) {
  json.Key("value").Object([&] {
    json.Key("status").Number(request.http_status);
    json.Key("code").String(absl::StatusCodeToString(request.code));
    json.Key("outcome").String(OutcomeName(request.outcome));
    json.Key("protocol").String(request.protocol);
    json.Key("method").String(request.method);
    if (!request.signature.empty()) json.Key("signature").String(request.signature);
    if (request.version) json.Key("version").Number(*request.version);
    json.Key("queue_seconds").Number(request.queue_seconds);
    json.Key("run_seconds").Number(request.run_seconds);
    json.Key("batch_size").Number(request.batch_size);
    AddPayload(request, form, json);
  });
}

void AddOther(const Value& value, TensorForm form, Json& json) {
  if (value.encoding == Value::Encoding::kExample) return AddFeatures(DecodeFeatures(value), json);
  if (const std::vector<HParam> params = DecodeHParams(value); !params.empty())
    return AddHParams(params, json);
  AddText(value.text, json);
  if (const std::optional<proto::BlackBox> box = DecodeBlackBox(value)) {
    json.Key("value").Object([&] {
      AddBlackBox(*box, json);
      AddPayload(DecodePayload(value).value_or(Payload()), form, json);
    });
  }
}

void AddContents(const Value& value, TensorForm form, Json& json) {
  switch (value.kind) {
    case Kind::kScalar:
      return json.Key("value").Number(value.number());
    case Kind::kHistogram:
      return AddHistogram(DecodeHistogram(value).value_or(Histogram()), json);
    case Kind::kText: {
      const std::vector<absl::string_view> texts = DecodeTexts(value);
      if (texts.size() <= 1) return AddText(value.text, json);
      AddText(absl::StrJoin(texts, "\n"), json);
      return json.Key("texts").Array(texts, [&](absl::string_view text) { json.String(text); });
    }
    case Kind::kImage:
    case Kind::kAudio:
      return json.Key("value").Array(DecodeMedia(value), [&](const Media& media) {
        json.Object([&] {
          json.Key("format").String(media.extension);
          json.Key("bytes").Number(media.bytes.size());
        });
      });
    case Kind::kTensor:
      for (const TensorInfo& tensor : DecodeTensors(value))
        WriteStoredTensor(tensor, form, json.Key("value"));
      return;
    case Kind::kGraph:
      return json.Key("value").Object([&] { json.Key("bytes").Number(value.encoded.size()); });
    case Kind::kAssert:
      AddText(value.text, json);
      return json.Key("tensors").Array(DecodeTensors(value), [&](const TensorInfo& tensor) {
        WriteStoredTensor(tensor, form, json);
      });
    case Kind::kNumerics:
      AddText(value.text, json);
      return AddNumerics(value, json);
    case Kind::kRequest:
      if (!value.text.empty()) AddText(value.text, json);
      return AddRequest(DecodeRequest(value).value_or(RequestInfo()), form, json);
    case Kind::kProfile:
      AddText(value.text, json);
      if (form == TensorForm::kElements)
        json.Key("value").Object([&] { AddProfile(DecodeReport(value), json); });
      return;
    case Kind::kComparison:
      AddText(value.text, json);
      if (proto::Comparison comparison; ParseMessage(DecodeReport(value), comparison))
        json.Key("value").Object([&] { AddComparison(comparison, json); });
      return;
    case Kind::kOther:
      return AddOther(value, form, json);
    default:
      return AddText(value.text, json);
  }
}

}  // namespace

void AddValue(absl::string_view run, absl::string_view file, const Value& value, TensorForm form,
              Json& json) {
  json.Key("run").String(run);
  json.Key("file").String(file);
  json.Key("offset").Number(value.offset);
  json.Key("wall_time").Number(value.wall_time);
  json.Key("step").Number(value.step);
  json.Key("kind").String(KindName(value.kind));
  json.Key("tag").String(value.tag);
  if (!value.node.empty()) json.Key("node").String(value.node);
  if (!value.stream.empty()) json.Key("stream").String(value.stream);
  if (!value.request_id.empty()) json.Key("request_id").String(value.request_id);
  if (const std::vector<absl::string_view> others = DecodeBatch(value); !others.empty())
    json.Key("batched_with").Array(others, [&](absl::string_view id) { json.String(id); });
  if (const auto context = DecodeOwnContext(value)) AddContext(*context, json);
  if (value.sequence != 0) json.Key("sequence").Number(value.sequence);
  if (value.dropped != 0) json.Key("dropped").Number(value.dropped);
  if (const absl::string_view source = DecodeSource(value); !source.empty())
    json.Key("source").String(source);
  if (const absl::string_view trace = DecodeTrace(value); !trace.empty())
    json.Key("trace").String(trace);
  AddContents(value, form, json);
}

void JsonLines::AppendScalar(const Batch& batch, const Value& value, std::string& out) {
  constexpr size_t kMaxKeptTags = 16384;
  const auto quoted = [](absl::string_view text) {
    std::string json;
    Json(&json).String(text);
    return json;
  };
  if (before_offset_.empty() || batch.file != file_ || batch.run != run_) {
    run_ = batch.run;
    file_ = batch.file;
    before_offset_ =
        absl::StrCat(R"({"run":)", quoted(run_), R"(,"file":)", quoted(file_), R"(,"offset":)");
  }
  if (value.step != step_ || value.wall_time != wall_time_ || wall_time_ == 0) {
    step_ = value.step;
    wall_time_ = value.wall_time;
    stamp_ = R"(,"wall_time":)";
    AppendNumber(wall_time_, stamp_);
    stamp_ += R"(,"step":)";
    AppendShortest(step_, stamp_);
  }
  if (before_value_.entries().size() > kMaxKeptTags) before_value_ = {};
  std::string& before_value = before_value_[value.tag];
  if (before_value.empty())
    before_value = absl::StrCat(R"(,"kind":"scalar","tag":)", quoted(value.tag), R"(,"value":)");
  out += before_offset_;
  AppendShortest(value.offset, out);
  out += stamp_;
  out += before_value;
  AppendNumber(value.number(), out);
  out += "}\n";
}

void JsonLines::Append(const Batch& batch, const Value& value, std::string& out,
                       std::span<const std::string> saved) {
  if (value.kind == Kind::kScalar && value.request_id.empty() && std::isfinite(value.scalar) &&
      std::isfinite(value.wall_time))
    return AppendScalar(batch, value, out);
  Json json(&out);
  json.Object([&] {
    AddValue(batch.run, batch.file, value, TensorForm::kElements, json);
    if (!saved.empty())
      json.Key("saved").Array(saved, [&](const std::string& path) { json.String(path); });
  });
  out += '\n';
}

}  // namespace graphtap
