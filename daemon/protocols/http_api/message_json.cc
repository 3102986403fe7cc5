#include "daemon/protocols/http_api/message_json.h"

#include <ranges>

namespace graphtap {
namespace {

using Field = google::protobuf::FieldDescriptor;

// `index` is -1 unless the field is repeated.
void WriteFieldValue(const google::protobuf::Message& message, const Field* field, int index,
                     Json& json) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
#define GRAPHTAP_GET(Type) \
  (index < 0 ? fields.Get##Type(message, field) : fields.GetRepeated##Type(message, field, index))
  switch (field->cpp_type()) {
      // clang-format off
    case Field::CPPTYPE_BOOL: return json.Bool(GRAPHTAP_GET(Bool));
    case Field::CPPTYPE_INT32: return json.Number(GRAPHTAP_GET(Int32));
    case Field::CPPTYPE_INT64: return json.Number(GRAPHTAP_GET(Int64));
    case Field::CPPTYPE_UINT32: return json.Number(GRAPHTAP_GET(UInt32));
    case Field::CPPTYPE_UINT64: return json.Number(GRAPHTAP_GET(UInt64));
    case Field::CPPTYPE_FLOAT: return json.Number(GRAPHTAP_GET(Float));
    case Field::CPPTYPE_DOUBLE: return json.Number(GRAPHTAP_GET(Double));
    case Field::CPPTYPE_MESSAGE: return WriteMessage(GRAPHTAP_GET(Message), json);
    case Field::CPPTYPE_ENUM: json.String(GRAPHTAP_GET(Enum)->name()); return;
    case Field::CPPTYPE_STRING: json.String(GRAPHTAP_GET(String)); return;
      // clang-format on
  }
#undef GRAPHTAP_GET
}

void WriteField(const google::protobuf::Message& message, const Field* field, Json& json) {
  if (!field->is_repeated()) return WriteFieldValue(message, field, -1, json);
  const google::protobuf::Reflection& fields = *message.GetReflection();
  const auto indices = std::views::iota(0, fields.FieldSize(message, field));
  if (!field->is_map())
    return json.Array(indices, [&](int index) { WriteFieldValue(message, field, index, json); });
  json.Object([&] {
    for (const int index : indices) {
      const google::protobuf::Message& entry = fields.GetRepeatedMessage(message, field, index);
      WriteFieldValue(entry, field->message_type()->map_key(), -1, json);
      WriteFieldValue(entry, field->message_type()->map_value(), -1, json);
    }
  });
}

}  // namespace

void WriteMessage(const google::protobuf::Message& message, Json& json) {
  json.Object([&] {
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const Field* const field = message.GetDescriptor()->field(i);
      if (!field->has_presence() || message.GetReflection()->HasField(message, field))
        WriteField(message, field, json.Key(field->name()));
    }
  });
}

}  // namespace graphtap
