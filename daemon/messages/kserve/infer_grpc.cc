#include "daemon/messages/kserve/infer_grpc.h"

#include "base/text.h"
#include "daemon/messages/kserve/datatypes.h"
#include "daemon/messages/value_list.h"

namespace graphtap {
namespace {

using inference::InferParameter;
using inference::InferTensor;
using inference::ModelInferRequest;
using inference::ModelInferResponse;
using inference::ModelStreamInferResponse;

absl::Status NotAnInferRequest() {
  return InvalidArgument("The message is not a ModelInferRequest.");
}

// Returns the InferParameter that has this key in a message's map of them.
std::optional<absl::string_view> FindInMap(absl::string_view message, int field,
                                           absl::string_view key) {
  for (WireReader reader(message); reader.Next(BytesField(field));) {
    const absl::string_view entry = reader.GetBytes();
    if (FindBytes(entry, kMapKey) == key) return FindBytes(entry, kMapValue);
  }
  return std::nullopt;
}

absl::StatusOr<int64_t> FindInteger(absl::string_view message, int field, absl::string_view key) {
  const std::optional<absl::string_view> parameter = FindInMap(message, field, key);
  if (!parameter) return 0;
  WireReader reader(*parameter);
  if (reader.Next() && (reader.key() == VarintField(InferParameter::kInt64ParamFieldNumber) ||
                        reader.key() == VarintField(InferParameter::kUint64ParamFieldNumber)))
    return reader.GetVarint<int64_t>();
  return InvalidArgument("The parameter '", key, "' must be an integer.");
}

absl::Status AddMessageInput(absl::string_view message, std::optional<absl::string_view> raw,
                             InferRequest& request) {
  if (FindInMap(message, InferTensor::kParametersFieldNumber, "shared_memory_region"))
    return NoSharedMemory();
  const absl::string_view name = FindBytes(message, InferTensor::kNameFieldNumber);
  const ValueList dims(message, InferTensor::kShapeFieldNumber, DType::kInt64);
  const int64_t rank = dims.Count();
  if (rank > int64_t{kMaxRank}) return InvalidArgument("An input's rank is over ", kMaxRank);
  ASSIGN_OR_RETURN(Tensor sizes, Tensor::Allocate(DType::kInt64, {rank}));
  RETURN_IF_ERROR(dims.CopyTo(sizes));

  const absl::string_view contents = FindBytes(message, InferTensor::kContentsFieldNumber);
  if (raw && !contents.empty())
    return InvalidArgument("A request cannot have both contents and raw_input_contents.");
  InferInput input{FindBytes(message, InferTensor::kDatatypeFieldNumber),
                   {sizes.values<int64_t>().begin(), sizes.values<int64_t>().end()},
                   InferInput::Contents{contents}};
  if (raw) input.data = InferInput::Binary{*raw};
  return request.AddInput(name, input);
}

absl::Status AddMessageInputs(absl::string_view message, InferRequest& request) {
  constexpr uint32_t kRaw = BytesField(ModelInferRequest::kRawInputContentsFieldNumber);
  WireReader raws(message);
  size_t raw_count = 0;
  for (WireReader inputs(message);
       inputs.Next(BytesField(ModelInferRequest::kInputsFieldNumber));) {
    std::optional<absl::string_view> raw;
    if (raws.Next(kRaw)) {
      raw = raws.GetBytes();
      ++raw_count;
    }
    RETURN_IF_ERROR(AddMessageInput(inputs.GetBytes(), raw, request));
  }
  if (raws.Next(kRaw) || (raw_count > 0 && raw_count < request.inputs.size()))
    return InvalidArgument("raw_input_contents must have one entry for each input.");
  return absl::OkStatus();
}

absl::Status AddMessageOutput(absl::string_view message, InferRequest& request) {
  using Output = ModelInferRequest::InferRequestedOutputTensor;
  if (FindInMap(message, Output::kParametersFieldNumber, "shared_memory_region"))
    return NoSharedMemory();
  ASSIGN_OR_RETURN(const int64_t classes,
                   FindInteger(message, Output::kParametersFieldNumber, "classification"));
  return request.AddOutput(
      {.name = std::string(FindBytes(message, Output::kNameFieldNumber)), .classes = classes});
}

// Triton's models may send several replies to one request of a stream, so its clients wait for
// this.
void MarkAsFinal(WireWriter& writer) {
  writer.Nested(ModelInferResponse::kParametersFieldNumber, [&] {
    writer.Bytes(kMapKey, "triton_final_response");
    writer.Nested(kMapValue, [&] { writer.Varint(InferParameter::kBoolParamFieldNumber, 1); });
  });
}

}  // namespace

absl::StatusOr<InferAddress> InferAddress::Parse(absl::string_view message) try {
  return InferAddress{FindBytes(message, ModelInferRequest::kModelNameFieldNumber),
                      FindBytes(message, ModelInferRequest::kModelVersionFieldNumber),
                      FindBytes(message, ModelInferRequest::kIdFieldNumber)};
} catch (const MalformedMessage&) {
  return NotAnInferRequest();
}

absl::StatusOr<InferRequest> ParseInferMessage(absl::string_view message) try {
  constexpr int kParameters = ModelInferRequest::kParametersFieldNumber;
  InferRequest request;
  request.options.id = std::string(FindBytes(message, ModelInferRequest::kIdFieldNumber));
  request.signature = FindBytes(FindInMap(message, kParameters, "signature_name").value_or(""),
                                InferParameter::kStringParamFieldNumber);
  ASSIGN_OR_RETURN(request.timeout_micros, FindInteger(message, kParameters, "timeout"));
  RETURN_IF_ERROR(AddMessageInputs(message, request));
  for (WireReader reader(message); reader.Next(BytesField(ModelInferRequest::kOutputsFieldNumber));)
    RETURN_IF_ERROR(AddMessageOutput(reader.GetBytes(), request));
  return request;
} catch (const MalformedMessage&) {
  return NotAnInferRequest();
}

absl::StatusOr<std::string> EncodeInferMessage(const Answer& answer, absl::string_view id,
                                               std::span<const InferOutput> outputs,
                                               bool is_for_stream) {
  std::string message;
  WireWriter writer(&message);
  const auto write_response = [&] {
    writer.Bytes(ModelInferResponse::kModelNameFieldNumber, answer.model);
    writer.Bytes(ModelInferResponse::kModelVersionFieldNumber, absl::StrCat(answer.version));
    writer.Bytes(ModelInferResponse::kIdFieldNumber, id);
    for (const InferOutput& output : outputs) {
      writer.Nested(ModelInferResponse::kOutputsFieldNumber, [&] {
        writer.Bytes(InferTensor::kNameFieldNumber, output.name);
        writer.Bytes(InferTensor::kDatatypeFieldNumber, DatatypeOf(output.tensor.dtype()).name);
        for (const int64_t size : output.tensor.shape())
          writer.Varint(InferTensor::kShapeFieldNumber, size);
      });
    }
    // Triton's client can read numbers only from here, and not from `contents`.
    for (const InferOutput& output : outputs) {
      writer.Nested(ModelInferResponse::kRawOutputContentsFieldNumber,
                    [&] { AppendBinaryTensor(output.tensor, message); });
    }
  };
  if (is_for_stream) {
    writer.Nested(ModelStreamInferResponse::kInferResponseFieldNumber, [&] {
      write_response();
      MarkAsFinal(writer);
    });
  } else {
    write_response();
  }
  RETURN_IF_ERROR(writer.CheckSize());
  return message;
}

std::string EncodeStreamError(absl::string_view id, const absl::Status& error) {
  std::string message;
  WireWriter writer(&message);
  writer.Bytes(ModelStreamInferResponse::kErrorMessageFieldNumber, ToValidUtf8(error.message()));
  writer.Nested(ModelStreamInferResponse::kInferResponseFieldNumber, [&] {
    writer.Bytes(ModelInferResponse::kIdFieldNumber, id);
    MarkAsFinal(writer);
  });
  return message;
}

}  // namespace graphtap
