#include "daemon/messages/prediction/predict.h"

#include "daemon/messages/plain_tensor.h"
#include "daemon/messages/value_list.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/tensor_proto.h"
#include "tensorflow_serving.pb.h"

namespace graphtap {
namespace {

using proto::TensorProto;
using proto::TensorShapeProto;

int ListFieldFor(DType dtype) {
  switch (StorageType(dtype)) {
      // clang-format off
    case DType::kFloat: return TensorProto::kFloatValFieldNumber;
    case DType::kDouble: return TensorProto::kDoubleValFieldNumber;
    case DType::kHalf: case DType::kBfloat16: return TensorProto::kHalfValFieldNumber;
    case DType::kInt64: return TensorProto::kInt64ValFieldNumber;
    case DType::kUint32: return TensorProto::kUint32ValFieldNumber;
    case DType::kUint64: return TensorProto::kUint64ValFieldNumber;
    case DType::kBool: return TensorProto::kBoolValFieldNumber;
    case DType::kString: return TensorProto::kStringValFieldNumber;
    case DType::kComplex64: return TensorProto::kScomplexValFieldNumber;
    case DType::kComplex128: return TensorProto::kDcomplexValFieldNumber;
    default: return TensorProto::kIntValFieldNumber;
      // clang-format on
  }
}

// All of a TensorProto but its list of values.
struct TensorHead {
  DType dtype = DType::kInvalid;
  Shape shape;
  absl::string_view content;
  bool has_values = false;  // In the list for any type.
};

absl::Status ReadDims(absl::string_view message, Shape& shape) {
  for (WireReader dims(message); dims.Next();) {
    if (dims.key() == BytesField(TensorShapeProto::kDimFieldNumber)) {
      if (shape.size() == kMaxRank) return InvalidArgument("the rank is over ", kMaxRank);
      WireReader dim(dims.GetBytes());
      const bool has_size = dim.Next(VarintField(TensorShapeProto::Dim::kSizeFieldNumber));
      shape.push_back(has_size ? dim.GetVarint<int64_t>() : 0);
    } else if (dims.key() != VarintField(TensorShapeProto::kUnknownRankFieldNumber)) {
      dims.Skip();
    } else if (dims.GetVarint<bool>()) {
      return InvalidArgument("a tensor's rank cannot be unknown");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorHead> ReadTensorHead(absl::string_view message) {
  TensorHead head;
  for (WireReader reader(message); reader.Next();) {
    switch (reader.key()) {
      case VarintField(TensorProto::kDtypeFieldNumber):
        head.dtype = DTypeFromProto(reader.GetVarint<int>());
        break;
      case BytesField(TensorProto::kTensorShapeFieldNumber):
        RETURN_IF_ERROR(ReadDims(reader.GetBytes(), head.shape));
        break;
      case BytesField(TensorProto::kTensorContentFieldNumber):
        head.content = reader.GetBytes();
        break;
      default:
        head.has_values |= reader.number() >= TensorProto::kFloatValFieldNumber &&
                           reader.number() <= TensorProto::kFloat8ValFieldNumber;
        reader.Skip();
    }
  }
  return head;
}

absl::StatusOr<Tensor> ReadContent(TensorHead head) {
  if (head.dtype != DType::kString)
    return ReadRawNumbers(head.content, head.dtype, std::move(head.shape));
  TensorProto strings;
  strings.set_dtype(proto::DT_STRING);
  *strings.mutable_tensor_shape() = ToProto(PartialShape{head.shape});
  strings.set_tensor_content(std::string(head.content));
  return FromProto(strings);
}

// Takes the memory for `count` elements that were not sent out of `room`.
absl::Status ChargeFilling(uint64_t count, uint64_t bytes_each, uint64_t& room) {
  if (bytes_each > 0 && count > room / bytes_each) {
    return InvalidArgument("the shape has ", count, " more elements than were sent; the limit on ",
                           "what is filled in is ", FormatBytes(kMaxFilledBytes));
  }
  room -= count * bytes_each;
  return absl::OkStatus();
}

// As in TensorFlow, a long list is cut, a short one ends with copies of its last value, and an
// empty one gives zeros.
absl::StatusOr<Tensor> ReadListed(absl::string_view message, const TensorHead& head, int64_t size,
                                  uint64_t& room) {
  const DType plain_type = PlainType(head.dtype);
  const ValueList list(message, ListFieldFor(head.dtype), plain_type);
  const auto parts = static_cast<int64_t>(ElementBytes(head.dtype) / ElementBytes(plain_type));
  const int64_t listed = std::min(size, list.Count() / parts);
  if (listed == 0 && size > 0 && head.has_values)
    return InvalidArgument("the values are in the wrong field for ", DTypeName(head.dtype));
  RETURN_IF_ERROR(ChargeFilling(size - listed, ElementBytes(head.dtype), room));
  if (listed == 0) return Zeros(head.dtype, head.shape);

  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(head.dtype, head.shape));
  Tensor plain = ToPlain(tensor);
  RETURN_IF_ERROR(list.CopyTo(plain));
  if (listed == size) return tensor;
  if (head.dtype == DType::kString) {
    const size_t last_size = tensor.values<std::string>()[listed - 1].size();
    RETURN_IF_ERROR(ChargeFilling(size - listed, last_size, room));
  }
  CopyBlock({size - listed}, tensor, {listed - 1, {0}}, tensor, {listed, {1}});
  return tensor;
}

absl::StatusOr<Tensor> ReadTensorProto(absl::string_view message, DType dtype, uint64_t& room) try {
  ASSIGN_OR_RETURN(TensorHead head, ReadTensorHead(message));
  if (head.dtype != dtype) {
    return InvalidArgument("its dtype is ", DTypeName(head.dtype), ", and the model takes ",
                           DTypeName(dtype));
  }
  if (PlainType(dtype) == DType::kInvalid)
    return absl::UnimplementedError("no message can hold a " + DTypeName(dtype));
  ASSIGN_OR_RETURN(const int64_t size, CountDeclared(dtype, head.shape));
  return head.content.empty() ? ReadListed(message, head, size, room)
                              : ReadContent(std::move(head));
} catch (const MalformedMessage&) {
  return InvalidArgument("it is not a TensorProto");
}

void WriteTensorProto(const Tensor& tensor, bool as_tensor_content, WireWriter& writer) {
  writer.Varint(TensorProto::kDtypeFieldNumber, ToProto(tensor.dtype()));
  writer.Nested(TensorProto::kTensorShapeFieldNumber, [&] {
    for (const int64_t size : tensor.shape()) {
      writer.Nested(TensorShapeProto::kDimFieldNumber,
                    [&] { writer.Varint(TensorShapeProto::Dim::kSizeFieldNumber, size); });
    }
  });
  if (as_tensor_content && tensor.dtype() != DType::kString) {
    writer.Bytes(TensorProto::kTensorContentFieldNumber, RawNumbers(tensor));
  } else {
    WriteValueList(ToPlain(tensor), ListFieldFor(tensor.dtype()), writer);
  }
}

}  // namespace

absl::StatusOr<PredictRequest> PredictRequest::Parse(absl::string_view message) try {
  using Message = tensorflow::serving::PredictRequest;
  PredictRequest request;
  for (WireReader reader(message); reader.Next();) {
    if (reader.key() == BytesField(Message::kModelSpecFieldNumber)) {
      request.model = ModelChoice::Parse(reader.GetBytes());
    } else if (reader.key() == BytesField(Message::kInputsFieldNumber)) {
      const absl::string_view entry = reader.GetBytes();
      request.inputs[FindBytes(entry, kMapKey)] = FindBytes(entry, kMapValue);
    } else if (reader.key() == BytesField(Message::kOutputFilterFieldNumber)) {
      request.output_filter.emplace_back(reader.GetBytes());
    } else {
      reader.Skip();
    }
    if (std::max(request.inputs.size(), request.output_filter.size()) > kMaxNamedTensors)
      return TooManyTensors();
  }
  return request;
} catch (const MalformedMessage&) {
  return InvalidArgument("The message is not a PredictRequest.");
}

absl::StatusOr<std::vector<Tensor>> PredictRequest::ReadInputs(const Ports& ports) const {
  std::vector<Tensor> tensors;
  uint64_t room = kMaxFilledBytes;
  for (const Port& port : ports) {
    const auto input = inputs.find(port.key);
    if (input == inputs.end()) return InvalidArgument("it lacks the input '", port.key, "'");
    absl::StatusOr<Tensor> tensor = ReadTensorProto(input->second, port.dtype, room);
    if (!tensor.ok()) return Within("input '" + port.key + "'", tensor.status());
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<std::string> EncodePredictResponse(const Answer& answer,
                                                  std::span<const std::string> filter,
                                                  bool as_tensor_content) {
  using Message = tensorflow::serving::PredictResponse;
  std::string message;
  WireWriter writer(&message);
  WriteModelSpec(answer, Message::kModelSpecFieldNumber, writer);
  for (size_t i = 0; i < answer.ports.size(); ++i) {
    const std::string& key = answer.ports[i].key;
    const Tensor& output = answer.outputs[i];
    if (!filter.empty() && std::ranges::count(filter, key) == 0) continue;
    if (PlainType(output.dtype()) == DType::kInvalid)
      return InvalidArgument("No message can hold the ", DTypeName(output.dtype()), " '", key, "'");
    writer.Nested(Message::kOutputsFieldNumber, [&] {
      writer.Bytes(kMapKey, key);
      writer.Nested(kMapValue, [&] { WriteTensorProto(output, as_tensor_content, writer); });
    });
  }
  RETURN_IF_ERROR(writer.CheckSize());
  return message;
}

}  // namespace graphtap
