#include "reader/events/summary_decoder.h"

#include <absl/strings/match.h>

#include "graphtap/proto/event.pb.h"
#include "proto/crc32c.h"
#include "proto/wire.h"
#include "reader/events/tensor_numbers.h"

namespace graphtap {
namespace {

using Fields = proto::Summary::Value;
using proto::TensorProto;

Kind KindOfPlugin(absl::string_view plugin) {
  if (plugin == "scalars") return Kind::kScalar;
  if (plugin == "histograms") return Kind::kHistogram;
  if (plugin == "text") return Kind::kText;
  if (plugin == "images") return Kind::kImage;
  if (plugin == "audio") return Kind::kAudio;
  if (plugin == "hparams") return Kind::kOther;
  return absl::StartsWith(plugin, "graph_") ? Kind::kGraph : Kind::kTensor;
}

Kind GuessKind(absl::string_view serialized) {
  TensorProto tensor;
  if (!ParseMessage(serialized, tensor)) return Kind::kTensor;
  const auto& dims = tensor.tensor_shape().dim();
  if (dims.empty()) return tensor.dtype() == proto::DT_STRING ? Kind::kText : Kind::kScalar;
  const bool has_buckets =
      tensor.dtype() == proto::DT_DOUBLE && dims.size() == 2 && dims[1].size() == 3;
  return has_buckets ? Kind::kHistogram : Kind::kTensor;
}

// The fast path for one float with an empty shape, which is how TensorFlow 2 writes a scalar.
bool ReadPlainFloat(absl::string_view tensor, Value& value) {
  constexpr absl::string_view kAsContent("\x08\x01\x12\x00\x22\x04", 6);
  constexpr absl::string_view kAsList("\x08\x01\x12\x00\x2a\x04", 6);
  if (tensor.size() != kAsContent.size() + sizeof(float) ||
      !(absl::StartsWith(tensor, kAsContent) || absl::StartsWith(tensor, kAsList))) {
    return false;
  }
  value.scalar = Load<float>(&tensor[kAsContent.size()]);
  value.is_float32 = true;
  return true;
}

bool ReadScalar(absl::string_view serialized, Value& value) {
  if (ReadPlainFloat(serialized, value)) return true;
  TensorProto tensor;
  if (!ParseMessage(serialized, tensor)) return false;
  const std::optional<std::vector<Number>> numbers = TensorNumbers(std::move(tensor), 1);
  if (!numbers || numbers->empty()) return false;
  value.scalar = numbers->front().nearest;
  value.remainder = numbers->front().remainder;
  value.is_float32 = numbers->front().is_float32;
  return true;
}

}  // namespace

void SummaryDecoder::Decode(Value& value) {
  std::optional<absl::string_view> tensor;
  std::optional<double> exact;
  absl::string_view metadata;
  absl::string_view node_name;
  for (WireReader reader(value.encoded); reader.Next();) {
    switch (reader.key()) {
      case BytesField(Fields::kTagFieldNumber):
        value.tag = reader.GetBytes();
        continue;
      case BytesField(Fields::kNodeNameFieldNumber):
        node_name = reader.GetBytes();
        continue;
      case BytesField(Fields::kMetadataFieldNumber):
        metadata = reader.GetBytes();
        continue;
      case BytesField(Fields::kTensorFieldNumber):
        tensor = reader.GetBytes();
        continue;
      case Fixed64Field(Fields::kExactValueFieldNumber):
        exact = reader.GetFixed<double>();
        continue;
      case VarintField(Fields::kRemainderFieldNumber):
        value.remainder = static_cast<int16_t>(reader.GetZigZag());
        continue;
      case Fixed32Field(Fields::kSimpleValueFieldNumber):
        value.kind = Kind::kScalar;
        value.scalar = reader.GetFixed<float>();
        value.is_float32 = true;
        continue;
      case BytesField(Fields::kHistoFieldNumber):
        value.kind = Kind::kHistogram;
        break;
      case BytesField(Fields::kImageFieldNumber):
        value.kind = Kind::kImage;
        break;
      case BytesField(Fields::kAudioFieldNumber):
        value.kind = Kind::kAudio;
        break;
      default:
        break;
    }
    reader.Skip();
  }
  if (value.tag.empty()) value.tag = node_name;  // As TensorFlow 1.0 named tensor summaries.
  if (exact) {
    value.scalar = *exact;
    value.is_float32 = false;
  }

  const size_t tags_before = kinds.entries().size();
  Kind& known = kinds[value.tag];
  const bool is_first = kinds.entries().size() > tags_before;
  if (is_first) known = value.kind;
  if (!tensor) return;
  if (is_first) {
    using proto::SummaryMetadata;
    const absl::string_view plugin =
        FindBytes(FindBytes(metadata, SummaryMetadata::kPluginDataFieldNumber),
                  SummaryMetadata::PluginData::kPluginNameFieldNumber);
    known = KindOfPlugin(plugin);
    if (plugin.empty() && has_unread_past) {
      const std::optional<Kind> first = find_first_kind ? find_first_kind(value.tag) : std::nullopt;
      known = first ? *first : GuessKind(*tensor);
    }
  }
  value.kind = known;
  if (value.kind == Kind::kScalar && !ReadScalar(*tensor, value)) value.kind = Kind::kTensor;
  if (value.kind == Kind::kText)
    value.text = FindBytes(*tensor, TensorProto::kStringValFieldNumber);
}

}  // namespace graphtap
