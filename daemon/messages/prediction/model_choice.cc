#include "daemon/messages/prediction/model_choice.h"

#include "tensorflow_serving.pb.h"

namespace graphtap {
namespace {

using Spec = tensorflow::serving::ModelSpec;
constexpr int kWrappedValue = google::protobuf::Int64Value::kValueFieldNumber;

}  // namespace

ModelChoice ModelChoice::Parse(absl::string_view model_spec) {
  ModelChoice choice;
  for (WireReader reader(model_spec); reader.Next();) {
    switch (reader.key()) {
      case BytesField(Spec::kNameFieldNumber):
        choice.name = reader.GetBytes();
        break;
      case BytesField(Spec::kVersionFieldNumber): {
        WireReader wrapper(reader.GetBytes());
        choice.version =
            wrapper.Next(VarintField(kWrappedValue)) ? wrapper.GetVarint<int64_t>() : 0;
        choice.label.reset();
        break;
      }
      case BytesField(Spec::kVersionLabelFieldNumber):
        choice.label = reader.GetBytes();
        choice.version.reset();
        break;
      case BytesField(Spec::kSignatureNameFieldNumber):
        choice.signature = reader.GetBytes();
        break;
      default:
        reader.Skip();
    }
  }
  return choice;
}

void WriteModelSpec(const Answer& answer, int field, WireWriter& writer) {
  writer.Nested(field, [&] {
    writer.Bytes(Spec::kNameFieldNumber, answer.model);
    writer.Nested(Spec::kVersionFieldNumber, [&] { writer.Varint(kWrappedValue, answer.version); });
    writer.Bytes(Spec::kSignatureNameFieldNumber, answer.signature);
  });
}

}  // namespace graphtap
