#include "writer/event_encoding.h"

#include "proto/segment_name.h"

namespace graphtap {
namespace {

using proto::Event;
using proto::TypedRecord;

WireWriter BeginEvent(Stamp stamp, std::string& out) {
  out.clear();
  WireWriter event(out);
  event.add_double(Event::kWallTimeFieldNumber, stamp.wall_time);
  if (stamp.step != 0) event.add_int64(Event::kStepFieldNumber, stamp.step);
  return event;
}

void AddKind(WireWriter& event, TypedRecord::Kind kind) {
  WireWriter(event, Event::kTypedRecordFieldNumber).add_enum(TypedRecord::kKindFieldNumber, kind);
}

// All of a text value but its tag and the string itself.
struct TextTemplate {
  TextTemplate() {
    proto::Summary::Value value;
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
  event.set_file_version("brain.Event:2");  // With any other, TensorBoard purges points.
  event.mutable_typed_record()->set_kind(TypedRecord::HEADER);
  event.mutable_typed_record()->set_format_version(kSegmentFormatVersion);
  event.SerializeToString(&out);
}

void EncodeEnd(Stamp stamp, std::string& out) {
  WireWriter event = BeginEvent(stamp, out);
  AddKind(event, TypedRecord::END);
}

void EncodeSummary(Stamp stamp, absl::string_view summary, std::string& out) {
  WireWriter event = BeginEvent(stamp, out);
  AddBytes(event, Event::kSummaryFieldNumber, summary);
}

void EncodeGraph(double wall_time, absl::string_view graph_def, std::string& out) {
  WireWriter event = BeginEvent({wall_time}, out);
  AddBytes(event, Event::kGraphDefFieldNumber, graph_def);
}

void EncodeMirror(Stamp stamp, absl::string_view summary, std::string& out) {
  WireWriter event = BeginEvent(stamp, out);
  AddBytes(event, Event::kSummaryFieldNumber, summary);
  AddKind(event, TypedRecord::MIRROR);
}

void EncodeMessage(Stamp stamp, const Message& message, std::string& out) {
  WireWriter event = BeginEvent(stamp, out);
  WireWriter record(event, Event::kTypedRecordFieldNumber);
  record.add_enum(TypedRecord::kKindFieldNumber, message.kind);
  if (!message.node.empty()) AddBytes(record, TypedRecord::kNodeFieldNumber, message.node);
  if (!message.stream.empty()) AddBytes(record, TypedRecord::kStreamFieldNumber, message.stream);
  AddBytes(record, TypedRecord::kTextFieldNumber, message.text);
  if (message.end != "\n") AddBytes(record, TypedRecord::kEndFieldNumber, message.end);
  for (const std::string& tensor : message.tensors) {
    AddBytes(record, TypedRecord::kTensorsFieldNumber, tensor);
  }
  if (message.dropped > 0) record.add_uint64(TypedRecord::kDroppedFieldNumber, message.dropped);
  record.add_fixed64(TypedRecord::kSequenceFieldNumber, 0);
}

void SetSequence(uint64_t sequence, std::string& event) {
  std::memcpy(&event[event.size() - sizeof(sequence)], &sequence, sizeof(sequence));
}

void AppendTextValue(absl::string_view tag, absl::string_view text, std::string& summary) {
  static const TextTemplate kTemplate;
  WireWriter outer(summary);
  WireWriter value(outer, proto::Summary::kValueFieldNumber);
  AddBytes(value, proto::Summary::Value::kTagFieldNumber, tag);
  summary += kTemplate.metadata;
  WireWriter tensor(value, proto::Summary::Value::kTensorFieldNumber);
  summary += kTemplate.tensor_start;
  AddBytes(tensor, proto::TensorProto::kStringValFieldNumber, text);
}

}  // namespace graphtap
