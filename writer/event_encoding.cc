#include "writer/event_encoding.h"

#include <cmath>

#include "base/short_decimal.h"
#include "base/text.h"
#include "proto/segment_name.h"
#include "writer/field_writer.h"

namespace graphtap {
namespace {

using proto::Event;
using proto::TypedRecord;
using Value = proto::Summary::Value;

constexpr int kValueField = proto::Summary::kValueFieldNumber;
constexpr size_t kKindBytes = 2;
constexpr size_t kKindOnlyRecordBytes =
    FieldWriter::BytesSize(Event::kTypedRecordFieldNumber, kKindBytes);

// Starts an event in `out`, with room for `rest` more bytes after its time and step.
FieldWriter BeginEvent(EventStamp stamp, size_t rest, std::string& out) {
  out.clear();
  FieldWriter event(out, 1 + sizeof(double) + 1 + FieldWriter::VarintSize(stamp.step) + rest);
  event.Fixed(Event::kWallTimeFieldNumber, stamp.wall_time);
  event.Varint(Event::kStepFieldNumber, stamp.step);
  return event;
}

// Starts an event whose first field after the step holds `bytes`, with room for `rest` more.
FieldWriter BeginEvent(EventStamp stamp, int field, absl::string_view bytes, size_t rest,
                       std::string& out) {
  FieldWriter event = BeginEvent(stamp, FieldWriter::BytesSize(field, bytes.size()) + rest, out);
  event.Bytes(field, bytes);
  return event;
}

void AddKindOnlyRecord(FieldWriter event, TypedRecord::Kind kind) {
  event.Begin(Event::kTypedRecordFieldNumber, kKindBytes);
  event.Varint(TypedRecord::kKindFieldNumber, kind);
}

// Calls `visit` with a field number and each id or context. The first id has a field of its own.
void ForEachRequestField(std::span<const absl::string_view> ids,
                         std::span<const absl::string_view> contexts, const auto& visit) {
  int field = TypedRecord::kRequestIdFieldNumber;
  for (const absl::string_view id : ids) {
    visit(field, id);
    field = TypedRecord::kBatchFieldNumber;
  }
  for (const absl::string_view context : contexts) {
    if (!context.empty()) visit(TypedRecord::kContextsFieldNumber, context);
  }
}

// Encodes a scalar as one value of a Summary.
class ScalarValue {
 public:
  ScalarValue(absl::string_view tag, Number number)
      : tag_(tag),
        number_(number),
        is_simple_(IsSimple(number)),
        remainder_(FieldWriter::ZigZag(number.remainder)),
        size_(FieldWriter::BytesSize(Value::kTagFieldNumber, tag.size()) + 1 + sizeof(float)) {
    if (!is_simple_) size_ += FieldWriter::KeySize(Value::kExactValueFieldNumber) + sizeof(double);
    if (remainder_ != 0) {
      size_ +=
          FieldWriter::KeySize(Value::kRemainderFieldNumber) + FieldWriter::VarintSize(remainder_);
    }
  }

  size_t field_size() const { return FieldWriter::BytesSize(kValueField, size_); }

  void Write(FieldWriter summary) const {
    summary.Begin(kValueField, size_);
    summary.Bytes(Value::kTagFieldNumber, tag_);
    summary.Fixed(Value::kSimpleValueFieldNumber, static_cast<float>(number_.nearest));
    if (!is_simple_) summary.Fixed(Value::kExactValueFieldNumber, number_.nearest);
    if (remainder_ != 0) summary.Varint(Value::kRemainderFieldNumber, remainder_);
  }

 private:
  // Whether the float32 alone gives the number back. It is not enough that a float32 holds a double
  // exactly, since a reader would print it with only a float32's few digits.
  static bool IsSimple(Number number) {
    const auto narrow = static_cast<float>(number.nearest);
    return number.is_float32 || !std::isfinite(number.nearest) ||
           (narrow == number.nearest && IsShortDecimal(narrow));
  }

  const absl::string_view tag_;
  const Number number_;
  const bool is_simple_;
  const uint32_t remainder_;
  size_t size_;
};

// The serialized parts that all text values share.
struct TextTemplate {
  TextTemplate() {
    Value value;
    value.mutable_metadata()->mutable_plugin_data()->set_plugin_name("text");
    metadata = value.SerializeAsString();
    proto::TensorProto tensor;
    tensor.set_dtype(proto::DT_STRING);
    tensor.mutable_tensor_shape();
    tensor_start = tensor.SerializeAsString();
  }

  std::string metadata;
  std::string tensor_start;
};

}  // namespace

void EncodeHeader(double wall_time, std::string& out) {
  Event event;
  event.set_wall_time(wall_time);
  event.set_file_version("brain.Event:2");  // With any other, TensorBoard drops points.
  event.mutable_typed_record()->set_kind(TypedRecord::HEADER);
  event.mutable_typed_record()->set_format_version(kSegmentFormatVersion);
  out = event.SerializeAsString();
}

void EncodeEnd(EventStamp stamp, std::string& out) {
  AddKindOnlyRecord(BeginEvent(stamp, kKindOnlyRecordBytes, out), TypedRecord::END);
}

void EncodeSummary(EventStamp stamp, absl::string_view summary, std::string& out) {
  BeginEvent(stamp, Event::kSummaryFieldNumber, summary, 0, out);
}

void EncodeScalar(EventStamp stamp, absl::string_view tag, Number number, std::string& out) {
  if (!IsValidUtf8(tag)) return EncodeScalar(stamp, ToValidUtf8(tag), number, out);
  const ScalarValue value(tag, number);
  FieldWriter event = BeginEvent(
      stamp, FieldWriter::BytesSize(Event::kSummaryFieldNumber, value.field_size()), out);
  event.Begin(Event::kSummaryFieldNumber, value.field_size());
  value.Write(event);
}

void EncodeGraph(double wall_time, absl::string_view graph_def, std::string& out) {
  BeginEvent({wall_time}, Event::kGraphDefFieldNumber, graph_def, 0, out);
}

void EncodeValues(EventStamp stamp, absl::string_view summary, std::string& out) {
  const size_t size =
      kKindBytes + FieldWriter::BytesSize(TypedRecord::kSummaryFieldNumber, summary.size());
  FieldWriter event =
      BeginEvent(stamp, FieldWriter::BytesSize(Event::kTypedRecordFieldNumber, size), out);
  event.Begin(Event::kTypedRecordFieldNumber, size);
  event.Varint(TypedRecord::kKindFieldNumber, TypedRecord::VALUES);
  event.Bytes(TypedRecord::kSummaryFieldNumber, summary);
}

void EncodeMirror(EventStamp stamp, absl::string_view summary, std::string& out) {
  AddKindOnlyRecord(
      BeginEvent(stamp, Event::kSummaryFieldNumber, summary, kKindOnlyRecordBytes, out),
      TypedRecord::MIRROR);
}

void EncodeGraphSummary(EventStamp stamp, absl::string_view summary, int64_t run_step,
                        std::span<const absl::string_view> request_ids,
                        std::span<const absl::string_view> contexts, std::string& out) {
  size_t size = kKindBytes + FieldWriter::KeySize(TypedRecord::kRunStepFieldNumber) +
                FieldWriter::VarintSize(run_step);
  ForEachRequestField(request_ids, contexts, [&](int field, absl::string_view bytes) {
    size += FieldWriter::BytesSize(field, bytes.size());
  });
  FieldWriter event = BeginEvent(stamp, Event::kSummaryFieldNumber, summary,
                                 FieldWriter::BytesSize(Event::kTypedRecordFieldNumber, size), out);
  event.Begin(Event::kTypedRecordFieldNumber, size);
  event.Varint(TypedRecord::kKindFieldNumber, TypedRecord::GRAPH_SUMMARY);
  event.Varint(TypedRecord::kRunStepFieldNumber, run_step);
  ForEachRequestField(request_ids, contexts,
                      [&](int field, absl::string_view bytes) { event.Bytes(field, bytes); });
}

void EncodeBetweenSteps(TypedRecord::Kind kind, double wall_time, int64_t last_step,
                        absl::string_view tag, absl::string_view text, absl::string_view report,
                        std::string& out) {
  Event event;
  event.set_wall_time(wall_time);
  event.set_step(std::max<int64_t>(last_step, 0));
  TypedRecord& record = *event.mutable_typed_record();
  record.set_kind(kind);
  record.set_report(std::string(report));
  record.set_stream(std::string(tag));
  record.set_text(std::string(text));
  record.set_run_step(last_step);  // Otherwise the next writer would take step 0 for used.
  out = event.SerializeAsString();
}

void EncodeMessage(EventStamp stamp, const MessageFields& message, std::string& out) {
  const auto for_each_string = [&](const auto& visit) {
    if (!message.node.empty()) visit(TypedRecord::kNodeFieldNumber, message.node);
    if (!message.stream.empty()) visit(TypedRecord::kStreamFieldNumber, message.stream);
    visit(TypedRecord::kTextFieldNumber, message.text);
    if (message.end != "\n") visit(TypedRecord::kEndFieldNumber, message.end);
    for (const std::string& tensor : message.tensors)
      visit(TypedRecord::kTensorsFieldNumber, tensor);
    ForEachRequestField(message.request_ids, message.contexts, visit);
    if (!message.request.empty()) visit(TypedRecord::kRequestFieldNumber, message.request);
    if (!message.source.empty()) visit(TypedRecord::kSourceFieldNumber, message.source);
    if (!message.trace.empty()) visit(TypedRecord::kTraceFieldNumber, message.trace);
    if (!message.numerics.empty()) visit(TypedRecord::kNumericsFieldNumber, message.numerics);
    if (!message.black_box.empty()) visit(TypedRecord::kBlackBoxFieldNumber, message.black_box);
  };
  constexpr size_t kSequenceBytes = 1 + sizeof(uint64_t);
  size_t size = kKindBytes + kSequenceBytes;
  if (message.dropped > 0) size += 1 + FieldWriter::VarintSize(message.dropped);
  for_each_string([&](int field, absl::string_view bytes) {
    size += FieldWriter::BytesSize(field, bytes.size());
  });

  FieldWriter event =
      BeginEvent(stamp, FieldWriter::BytesSize(Event::kTypedRecordFieldNumber, size), out);
  event.Begin(Event::kTypedRecordFieldNumber, size);
  event.Varint(TypedRecord::kKindFieldNumber, message.kind);
  for_each_string([&](int field, absl::string_view bytes) { event.Bytes(field, bytes); });
  if (message.dropped > 0) event.Varint(TypedRecord::kDroppedFieldNumber, message.dropped);
  event.Fixed(TypedRecord::kSequenceFieldNumber, uint64_t{0});
}

void SetSequence(uint64_t sequence, std::string& event) {
  std::memcpy(&event[event.size() - sizeof(sequence)], &sequence, sizeof(sequence));
}

uint64_t CountValues(absl::string_view summary) {
  uint64_t count = 0;
  for (WireReader values(summary); values.Next(BytesField(kValueField)); values.Skip()) ++count;
  return count;
}

void AppendScalarValue(absl::string_view tag, Number number, std::string& summary) {
  if (!IsValidUtf8(tag)) return AppendScalarValue(ToValidUtf8(tag), number, summary);
  const ScalarValue value(tag, number);
  value.Write({summary, value.field_size()});
}

void AppendTextValue(absl::string_view tag, absl::string_view text, std::string& summary) {
  static const TextTemplate kTemplate;
  constexpr int kStringField = proto::TensorProto::kStringValFieldNumber;
  const size_t tensor_size =
      kTemplate.tensor_start.size() + FieldWriter::BytesSize(kStringField, text.size());
  const size_t size = FieldWriter::BytesSize(Value::kTagFieldNumber, tag.size()) +
                      kTemplate.metadata.size() +
                      FieldWriter::BytesSize(Value::kTensorFieldNumber, tensor_size);
  FieldWriter writer(summary, FieldWriter::BytesSize(kValueField, size));
  writer.Begin(kValueField, size);
  writer.Bytes(Value::kTagFieldNumber, tag);
  writer.Raw(kTemplate.metadata);
  writer.Begin(Value::kTensorFieldNumber, tensor_size);
  writer.Raw(kTemplate.tensor_start);
  writer.Bytes(kStringField, text);
}

}  // namespace graphtap
