#include "present/describe.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "base/overloaded.h"
#include "base/units.h"
#include "present/numbers.h"
#include "present/stored_tensor.h"
#include "proto/source_trace.h"
#include "runtime/tensor/summarize.h"

namespace graphtap {
namespace {

std::string DescribeHistogram(const Histogram& histogram) {
  const std::string rest =
      histogram.nonfinite > 0 ? absl::StrCat(", and ", histogram.nonfinite, " not finite") : "";
  if (histogram.buckets.empty()) return "no values" + rest;
  return absl::StrCat(FormatNumber(histogram.count), " values from ",
                      FormatNumber(histogram.buckets.front().left), " to ",
                      FormatNumber(histogram.buckets.back().right), rest);
}

std::string DescribeTensor(const TensorInfo& tensor) {
  return absl::StrCat(tensor.dtype, " [", absl::StrJoin(tensor.shape, ","), "] ",
                      PreviewElements(tensor));
}

std::string DescribeRequest(const Value& value) {
  constexpr size_t kMaxShownBodyBytes = 1000;
  const RequestInfo request = DecodeRequest(value).value_or(RequestInfo());
  std::string text = absl::StrCat(value.request_id, ": ", request.http_status, " ", request.method);
  if (!request.signature.empty()) absl::StrAppend(&text, " ", request.signature);
  if (request.protocol != "rest") absl::StrAppend(&text, " over ", request.protocol);
  if (request.version) absl::StrAppend(&text, ", version ", *request.version);
  absl::StrAppendFormat(&text, ", queued %.3f ms, ran %.3f ms", request.queue_seconds * 1e3,
                        request.run_seconds * 1e3);
  if (request.batch_size > 1) absl::StrAppend(&text, " in a batch of ", request.batch_size);
  for (const RequestContext& context : DecodeContexts(value)) {
    if (!context.trace_id.empty()) absl::StrAppend(&text, ", trace ", context.trace_id);
    for (const auto& [name, sent] : context.headers) absl::StrAppend(&text, ", ", name, "=", sent);
  }
  if (request.outcome == Outcome::kNonFinite) text += "\nthe reply has a NaN or an infinity";
  if (request.code != absl::StatusCode::kOk)
    absl::StrAppend(&text, "\n", absl::StatusCodeToString(request.code), ": ", value.text);
  for (const auto& [name, tensor] : request.inputs)
    absl::StrAppend(&text, "\ninput ", name, ": ", DescribeTensor(tensor));
  for (const auto& [name, tensor] : request.outputs)
    absl::StrAppend(&text, "\noutput ", name, ": ", DescribeTensor(tensor));
  const std::string shown_body = request.body.substr(0, kMaxShownBodyBytes);
  if (!request.body.empty())
    absl::StrAppend(
        &text, "\nbody: ",
        absl::EndsWith(request.protocol, "grpc") ? absl::CHexEscape(shown_body) : shown_body,
        request.body.size() > kMaxShownBodyBytes ? "..." : "");
  if (request.payload_is_cut) text += "\npart of the payload was too large to keep";
  if (request.payload_has_expired) text += "\nthe payload has expired";
  if (!request.omitted.empty())
    absl::StrAppend(&text, "\nomitted: ", absl::StrJoin(request.omitted, ", "));
  return text;
}

std::string DescribeOther(const Value& value) {
  if (DecodePayload(value).value_or(Payload()).payload_has_expired)
    return "this step's feeds have expired";
  std::vector<std::string> parts;
  const Overloaded to_text{[](bool flag) { return std::string(flag ? "true" : "false"); },
                           [](const std::string& text) { return text; },
                           [](const auto& number) { return FormatNumber(number); }};
  for (const auto& [name, setting] : DecodeHParams(value))
    parts.push_back(name + "=" + std::visit(to_text, setting));
  const auto append_item = [&](std::string* out, const auto& item) {
    constexpr size_t kMaxShownBytes = 60;
    const std::string text = to_text(item);
    absl::StrAppend(out, text.substr(0, kMaxShownBytes), text.size() > kMaxShownBytes ? "..." : "");
  };
  for (const auto& [name, values] : DecodeFeatures(value)) {
    // A list is cut between its items, so that no number loses digits.
    const auto join = [&](const auto& items) {
      constexpr size_t kMaxShownItems = 10;
      const auto shown = std::span(items).first(std::min(items.size(), kMaxShownItems));
      return absl::StrJoin(shown, " ", append_item) + (shown.size() < items.size() ? " ..." : "");
    };
    parts.push_back(absl::StrCat(name, "=[", std::visit(join, values), "]"));
  }
  return parts.empty() ? std::string(value.text) : absl::StrJoin(parts, " ");
}

}  // namespace

std::string Describe(const Value& value) {
  std::string text;
  switch (value.kind) {
    case Kind::kScalar:
      return FormatNumber(value.number());
    case Kind::kHistogram:
      return DescribeHistogram(DecodeHistogram(value).value_or(Histogram()));
    case Kind::kText:
      return absl::StrJoin(DecodeTexts(value), "\n");
    case Kind::kImage:
    case Kind::kAudio:
      return absl::StrJoin(DecodeMedia(value), ", ", [](std::string* out, const Media& media) {
        absl::StrAppend(out, media.extension, " of ", FormatBytes(media.bytes.size()));
      });
    case Kind::kTensor:
      for (const TensorInfo& tensor : DecodeTensors(value)) text = DescribeTensor(tensor);
      return text;
    case Kind::kRequest:
      return DescribeRequest(value);
    case Kind::kGraph:
      return FormatBytes(value.encoded.size());
    case Kind::kOther:
      return DescribeOther(value);
    default:
      return std::string(value.text);
  }
}

std::vector<std::string> DescribeOrigin(const Value& value) {
  // A request whose failure has a record of its own has no trace, and need not repeat the source.
  const absl::string_view trace = DecodeTrace(value);
  if (value.kind == Kind::kRequest && trace.empty()) return {};
  std::vector<std::string> lines = SourceAndTraceLines(DecodeSource(value), trace);
  if ((value.kind == Kind::kAssert || value.kind == Kind::kNumerics) && !value.request_id.empty())
    lines.insert(lines.begin(), absl::StrCat("in request ", value.request_id));
  return lines;
}

std::string DescribeWithOrigin(const Value& value) {
  std::string text = Describe(value);
  for (const std::string& line : DescribeOrigin(value)) absl::StrAppend(&text, "\n", line);
  return text;
}

std::string PreviewElements(const TensorInfo& info) {
  constexpr int64_t kMaxWhole = 100;
  constexpr int64_t kEdgeElements = 3;
  constexpr int kMaxRankShown = 4;  // Edges alone number 6 to the power of the rank.
  constexpr size_t kMaxLoadedBytes = 4 * kMiB;
  if (info.serialized.size() > kMaxLoadedBytes) return "...";
  const absl::StatusOr<Tensor> tensor = LoadStoredTensor(info);
  if (!tensor.ok() || (tensor->rank() > kMaxRankShown && tensor->size() > kMaxWhole)) return "...";
  std::string text;
  AppendExactElements(*tensor, tensor->size() <= kMaxWhole ? -1 : kEdgeElements, text);
  return text;
}

}  // namespace graphtap
