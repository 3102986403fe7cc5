#include "reader/tables/detail_columns.h"

#include <absl/strings/str_join.h>

#include "base/overloaded.h"
#include "base/text.h"
#include "graphtap/proto/event.pb.h"
#include "proto/wire.h"
#include "reader/tables/tensor_column.h"

namespace graphtap {
namespace {

using Layout = ColumnType::Layout;

constexpr KindSet kFailureKinds =
    SetOf(Kind::kAssert, Kind::kNumerics, Kind::kRequest, Kind::kOther);
constexpr KindSet kStepKinds = kFailureKinds | SetOf(Kind::kPrint);
constexpr KindSet kTextKinds =
    kStepKinds | SetOf(Kind::kChange, Kind::kText, Kind::kProfile, Kind::kComparison);
constexpr KindSet kPayloadKinds = SetOf(Kind::kRequest, Kind::kOther);

ColumnType TextList(std::string name) {
  return ColumnType::ListOf(std::move(name), {"", Layout::kText});
}

void AddTextIfAny(absl::string_view text, DetailCell cell) {
  if (!text.empty()) cell->AddText(text);
}

void AddTextsIfAny(const auto& texts, DetailCell cell) {
  if (texts.empty()) return;
  for (const absl::string_view text : texts) cell->items().AddText(text);
  cell->EndList();
}

std::string WholeText(const Value& value) {
  return value.kind == Kind::kText ? absl::StrJoin(DecodeTexts(value), "\n")
                                   : std::string(value.text);
}

void FillText(DetailRow& row, DetailCell cell) {
  const bool may_have_none = (SetOf(row.value.kind) & kPayloadKinds) != 0;
  if (!may_have_none || !row.value.text.empty()) cell->AddText(WholeText(row.value));
}

void FillTextBytes(DetailRow& row, DetailCell cell) {
  if (const std::string text = WholeText(row.value); !IsValidUtf8(text)) cell->AddBytes(text);
}

void FillHeaders(DetailRow& row, DetailCell cell) {
  if (row.context().headers.empty()) return;
  for (const auto& [name, text] : row.context().headers) cell->AddKey(name).AddText(text);
  cell->EndList();
}

std::vector<DetailColumn> MessageColumns() {
  return {
      {{"text", Layout::kText}, kTextKinds, FillText},
      {{"text_bytes", Layout::kBytes}, kTextKinds, FillTextBytes},
      {TextList("texts"), SetOf(Kind::kText),
       [](DetailRow& row, DetailCell cell) { AddTextsIfAny(DecodeTexts(row.value), cell); }},
      {{"node", Layout::kText},
       kStepKinds & ~SetOf(Kind::kRequest),
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(row.value.node, cell); }},
      {{"stream", Layout::kText},
       SetOf(Kind::kPrint),
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(row.value.stream, cell); }},
      {{"sequence", Layout::kInt64},
       kStepKinds,
       [](DetailRow& row, DetailCell cell) {
         if (row.value.sequence != 0) cell->Add(row.value.sequence);
       }},
      {{"request_id", Layout::kText},
       kStepKinds,
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(row.value.request_id, cell); },
       true},
      {TextList("batched_with"), kStepKinds & ~SetOf(Kind::kRequest),
       [](DetailRow& row, DetailCell cell) { AddTextsIfAny(DecodeBatch(row.value), cell); }, true},
      {{"trace_id", Layout::kText},
       kStepKinds,
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(row.context().trace_id, cell); },
       true},
      {ColumnType::MapOf("headers", {"", Layout::kText}), kStepKinds, FillHeaders, true},
      {{"source", Layout::kText},
       kFailureKinds,
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(DecodeSource(row.value), cell); }},
      {{"trace", Layout::kText},
       kFailureKinds,
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(DecodeTrace(row.value), cell); }},
      {{"dropped", Layout::kInt64}, SetOf(Kind::kOther), [](DetailRow& row, DetailCell cell) {
         if (row.value.dropped != 0) cell->Add(row.value.dropped);
       }}};
}

template <std::vector<Payload::NamedTensor> Payload::* kSide>
void FillPayload(DetailRow& row, DetailCell cell) {
  const auto& tensors = row.request().*kSide;
  if (tensors.empty()) return;
  for (const auto& [name, tensor] : tensors) AddTensorRow(tensor, cell->AddKey(name));
  cell->EndList();
}

template <bool Payload::* kFlag>
void FillPayloadFlag(DetailRow& row, DetailCell cell) {
  cell->Add<uint8_t>(row.request().*kFlag ? 1 : 0);
}

std::vector<DetailColumn> RequestColumns() {
  constexpr KindSet kOnly = SetOf(Kind::kRequest);
  return {
      {{"status", Layout::kInt32},
       kOnly,
       [](DetailRow& row, DetailCell cell) { cell->Add<int32_t>(row.request().http_status); }},
      {{"code", Layout::kText},
       kOnly,
       [](DetailRow& row, DetailCell cell) {
         cell->AddBytes(absl::StatusCodeToString(row.request().code));
       }},
      {{"outcome", Layout::kText},
       kOnly,
       [](DetailRow& row, DetailCell cell) { cell->AddBytes(OutcomeName(row.request().outcome)); }},
      {{"protocol", Layout::kText},
       kOnly,
       [](DetailRow& row, DetailCell cell) { cell->AddText(row.request().protocol); }},
      {{"method", Layout::kText},
       kOnly,
       [](DetailRow& row, DetailCell cell) { cell->AddText(row.request().method); }},
      {{"signature", Layout::kText},
       kPayloadKinds,
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(row.request().signature, cell); }},
      {{"version", Layout::kInt64},
       kOnly,
       [](DetailRow& row, DetailCell cell) {
         if (row.request().version) cell->Add<int64_t>(*row.request().version);
       }},
      {{"queue_seconds", Layout::kFloat64},
       kOnly,
       [](DetailRow& row, DetailCell cell) { cell->Add(row.request().queue_seconds); }},
      {{"run_seconds", Layout::kFloat64},
       kOnly,
       [](DetailRow& row, DetailCell cell) { cell->Add(row.request().run_seconds); }},
      {{"batch_size", Layout::kInt32},
       kOnly,
       [](DetailRow& row, DetailCell cell) { cell->Add<int32_t>(row.request().batch_size); }},
      {ColumnType::MapOf("inputs", TensorColumnType()), kPayloadKinds,
       FillPayload<&Payload::inputs>},
      {ColumnType::MapOf("outputs", TensorColumnType()), kPayloadKinds,
       FillPayload<&Payload::outputs>},
      {{"body", Layout::kBytes},
       kOnly,
       [](DetailRow& row, DetailCell cell) {
         if (!row.request().body.empty()) cell->AddBytes(row.request().body);
       }},
      {TextList("omitted"), kPayloadKinds,
       [](DetailRow& row, DetailCell cell) { AddTextsIfAny(row.request().omitted, cell); }},
      {{"payload_is_cut", Layout::kBool}, kOnly, FillPayloadFlag<&Payload::payload_is_cut>},
      {{"payload_has_expired", Layout::kBool},
       kPayloadKinds,
       FillPayloadFlag<&Payload::payload_has_expired>}};
}

proto::Numerics ParseNumerics(const Value& value) {
  proto::Numerics numerics;
  ParseMessage(FindBytes(value.encoded, proto::TypedRecord::kNumericsFieldNumber), numerics);
  return numerics;
}

void FillOpInputs(DetailRow& row, DetailCell cell) {
  const proto::Numerics numerics = ParseNumerics(row.value);
  ColumnBuilder& item = cell->items();
  for (const proto::Numerics::Input& input : numerics.inputs()) {
    item.field(0).AddText(input.name());
    item.field(1).AddText(input.dtype());
    for (const int64_t size : input.shape()) item.field(2).items().Add(size);
    item.field(2).EndList();
    if (const proto::Statistics& found = input.statistics(); input.has_statistics()) {
      size_t field = 3;
      for (const double number : {found.min(), found.max(), found.mean(), found.std()})
        item.field(field++).Add(number);
      item.field(field).Add<int64_t>(found.nonfinite());
    }
    item.EndStruct();
  }
  cell->EndList();
}

void FillAssertData(DetailRow& row, DetailCell cell) {
  for (const TensorInfo& tensor : DecodeTensors(row.value)) AddTensorRow(tensor, cell->items());
  cell->EndList();
}

std::vector<DetailColumn> FailureColumns() {
  const ColumnType input{"",
                         Layout::kStruct,
                         {{"name", Layout::kText},
                          {"dtype", Layout::kText},
                          ColumnType::ListOf("shape", {"", Layout::kInt64}),
                          {"min", Layout::kFloat64},
                          {"max", Layout::kFloat64},
                          {"mean", Layout::kFloat64},
                          {"std", Layout::kFloat64},
                          {"nonfinite", Layout::kInt64}}};
  return {
      {ColumnType::ListOf("tensors", TensorColumnType()), SetOf(Kind::kAssert), FillAssertData},
      {{"op", Layout::kText},
       SetOf(Kind::kNumerics),
       [](DetailRow& row, DetailCell cell) { AddTextIfAny(ParseNumerics(row.value).op(), cell); }},
      {ColumnType::ListOf("op_inputs", input), SetOf(Kind::kNumerics), FillOpInputs}};
}

void FillBuckets(DetailRow& row, DetailCell cell) {
  ColumnBuilder& item = cell->items();
  for (const auto& [left, right, count] : row.histogram().buckets) {
    item.field(0).Add(left);
    item.field(1).Add(right);
    item.field(2).Add(count);
    item.EndStruct();
  }
  cell->EndList();
}

void FillMedia(DetailRow& row, DetailCell cell) {
  ColumnBuilder& item = cell->items();
  for (const auto& [extension, bytes] : DecodeMedia(row.value)) {
    item.field(0).AddBytes(extension);
    item.field(1).AddBytes(bytes);
    item.EndStruct();
  }
  cell->EndList();
}

void FillHParams(DetailRow& row, DetailCell cell) {
  const std::vector<HParam> params = DecodeHParams(row.value);
  if (params.empty()) return;
  for (const auto& [name, setting] : params) {
    ColumnBuilder& entry = cell->AddKey(name);
    std::visit(Overloaded{[&](double number) { entry.field(0).Add(number); },
                          [&](bool flag) { entry.field(1).Add<uint8_t>(flag ? 1 : 0); },
                          [&](const std::string& text) { entry.field(2).AddText(text); }},
               setting);
    entry.EndStruct();
  }
  cell->EndList();
}

void FillFeatures(DetailRow& row, DetailCell cell) {
  if (row.value.encoding != Value::Encoding::kExample) return;
  for (const Feature& feature : DecodeFeatures(row.value))
    AddTensorRow(feature, cell->AddKey(feature.name));
  cell->EndList();
}

std::vector<DetailColumn> SummaryColumns() {
  const auto struct_of = [](std::vector<ColumnType> fields) {
    return ColumnType{"", Layout::kStruct, std::move(fields)};
  };
  const ColumnType bucket = struct_of(
      {{"left", Layout::kFloat64}, {"right", Layout::kFloat64}, {"count", Layout::kFloat64}});
  const ColumnType file = struct_of({{"format", Layout::kText}, {"bytes", Layout::kBytes}});
  const ColumnType setting =
      struct_of({{"number", Layout::kFloat64}, {"bool", Layout::kBool}, {"text", Layout::kText}});
  return {{{"count", Layout::kFloat64},
           SetOf(Kind::kHistogram),
           [](DetailRow& row, DetailCell cell) { cell->Add(row.histogram().count); }},
          {{"nonfinite", Layout::kInt64},
           SetOf(Kind::kHistogram),
           [](DetailRow& row, DetailCell cell) { cell->Add(row.histogram().nonfinite); }},
          {ColumnType::ListOf("buckets", bucket), SetOf(Kind::kHistogram), FillBuckets},
          {ColumnType::ListOf("media", file), SetOf(Kind::kImage, Kind::kAudio), FillMedia},
          {TensorColumnType("tensor"), SetOf(Kind::kTensor),
           [](DetailRow& row, DetailCell cell) {
             const std::vector<TensorInfo> tensors = DecodeTensors(row.value);
             if (!tensors.empty()) AddTensorRow(tensors.back(), *cell);
           }},
          {{"graph", Layout::kBytes},
           SetOf(Kind::kGraph),
           [](DetailRow& row, DetailCell cell) { cell->AddBytes(row.value.encoded); }},
          {ColumnType::MapOf("hparams", setting), SetOf(Kind::kOther), FillHParams},
          {ColumnType::MapOf("features", TensorColumnType()), SetOf(Kind::kOther), FillFeatures}};
}

}  // namespace

const RequestInfo& DetailRow::request() {
  if (request_) return *request_;
  // A black box has only the part that is a payload.
  request_ = value.kind == Kind::kRequest ? DecodeRequest(value).value_or(RequestInfo())
                                          : RequestInfo{DecodePayload(value).value_or(Payload())};
  return *request_;
}

const Histogram& DetailRow::histogram() {
  if (!histogram_) histogram_ = DecodeHistogram(value).value_or(Histogram());
  return *histogram_;
}

const RequestContext& DetailRow::context() {
  if (!context_) context_ = DecodeOwnContext(value).value_or(RequestContext());
  return *context_;
}

const std::vector<DetailColumn>& AllDetailColumns() {
  static const std::vector<DetailColumn>& all = *new std::vector([] {
    std::vector<DetailColumn> columns;
    for (const auto list : {MessageColumns, RequestColumns, FailureColumns, SummaryColumns})
      std::ranges::move(list(), std::back_inserter(columns));
    return columns;
  }());
  return all;
}

}  // namespace graphtap
