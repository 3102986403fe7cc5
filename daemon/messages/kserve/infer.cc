#include "daemon/messages/kserve/infer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include "daemon/messages/json_tensor.h"
#include "daemon/messages/kserve/classification.h"
#include "daemon/messages/kserve/datatypes.h"
#include "daemon/messages/kserve/triton_model.h"
#include "daemon/messages/plain_tensor.h"
#include "daemon/messages/value_list.h"
#include "http/request_id.h"

namespace graphtap {
namespace {

using Dims = google::protobuf::RepeatedField<int64_t>;

// Applies a config's `reshape` to a tensor whose shape is `from`, after any batch dimension. The
// sizes that `from` leaves open go, in order, where `to` leaves them open.
absl::StatusOr<Tensor> Refit(const Tensor& tensor, const Dims& from, const Dims& to,
                             const TritonModel& model) {
  const size_t batch_rank = model.config.max_batch_size() > 0 ? 1 : 0;
  Shape expected(batch_rank, -1);
  expected.insert(expected.end(), from.begin(), from.end());
  if (!PartialShape{expected}.Admits(tensor.shape())) {
    return InvalidArgument("its shape is ", ShapeText(tensor.shape()), ", and config.pbtxt says ",
                           ShapeText(expected));
  }
  Shape shape(batch_rank, -1);
  shape.insert(shape.end(), to.begin(), to.end());
  auto open = shape.begin();
  for (size_t i = 0; i < expected.size(); ++i) {
    open = std::find(open, shape.end(), -1);
    if (expected[i] == -1 && open != shape.end()) *open = tensor.shape()[i];
  }
  if (CountElements(shape).value_or(-1) == tensor.size()) return tensor.Reshaped(std::move(shape));
  return InvalidArgument("the reshape in config.pbtxt does not fit ", ShapeText(tensor.shape()));
}

// A body with no JSON is a batch of one. Its size decides the last dimension that is left open.
absl::StatusOr<Tensor> ReadBare(absl::string_view bytes, const Port& port) {
  const DType dtype = PlainType(port.dtype);
  Shape shape = PlainShape(port.dtype, port.shape).dims.value_or(Shape{-1});
  const auto open = std::find(shape.rbegin(), shape.rend(), -1);
  std::ranges::replace(shape, -1, 1);
  ASSIGN_OR_RETURN(const uint64_t fixed_size, CountElements(shape));
  if (dtype == DType::kString) {
    if (fixed_size != 1) return InvalidArgument("a body with no JSON is a single string");
    return Tensor::Scalar(std::string(bytes)).Reshaped(std::move(shape));
  }
  if (open != shape.rend() && fixed_size > 0)
    *open = static_cast<int64_t>(bytes.size() / ElementBytes(dtype) / fixed_size);
  return ReadRawNumbers(bytes, dtype, std::move(shape));
}

absl::StatusOr<Tensor> ReadContents(absl::string_view message, DType dtype, const Shape& shape,
                                    int64_t size) try {
  const Datatype& datatype = DatatypeOf(dtype);
  if (datatype.contents_field == 0 && size > 0)
    return InvalidArgument(datatype.name, " can be sent only in raw_input_contents");
  const ValueList list(message, datatype.contents_field, dtype);
  if (const int64_t count = list.Count(); count != size) {
    return InvalidArgument("the shape ", ShapeText(shape), " needs ", size,
                           " values, and the contents for ", datatype.name, " have ", count);
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, shape));
  RETURN_IF_ERROR(list.CopyTo(tensor));
  return tensor;
} catch (const MalformedMessage&) {
  return InvalidArgument("its contents are malformed");
}

absl::StatusOr<Tensor> ReadDescribed(const InferInput& input, DType dtype) {
  if (input.datatype != DatatypeOf(dtype).name) {
    return InvalidArgument("the model takes ", DatatypeOf(dtype).name, ", and not a datatype ",
                           Named(input.datatype));
  }
  ASSIGN_OR_RETURN(const int64_t size, CountDeclared(dtype, input.shape));
  if (const auto* const binary = std::get_if<InferInput::Binary>(&input.data))
    return ReadBinaryTensor(binary->bytes, dtype, input.shape);
  if (const auto* const values = std::get_if<JsonValue>(&input.data))
    return ReadFlattened(*values, dtype, input.shape);
  return ReadContents(std::get<InferInput::Contents>(input.data).message, dtype, input.shape, size);
}

absl::StatusOr<Tensor> ReadInferInput(const InferInput& input, const Port& port,
                                      const TritonModel& model) {
  if (PlainType(port.dtype) == DType::kInvalid)
    return absl::UnimplementedError("no message can hold a " + DTypeName(port.dtype));
  if (const auto* const bare = std::get_if<InferInput::Bare>(&input.data)) {
    ASSIGN_OR_RETURN(Tensor tensor, ReadBare(bare->bytes, port));
    return FromPlain(std::move(tensor), port.dtype);
  }
  ASSIGN_OR_RETURN(Tensor tensor, ReadDescribed(input, PlainType(port.dtype)));
  const inference::ModelInput* const listed = model.FindInput(port.key);
  if (listed != nullptr && listed->has_reshape()) {
    ASSIGN_OR_RETURN(tensor, Refit(tensor, listed->dims(), listed->reshape().shape(), model));
  } else if (port.shape.dims == Shape() && tensor.shape() == Shape{1}) {
    tensor = tensor.Reshaped({});  // Triton has no scalars, so its callers send this for one.
  }
  return FromPlain(std::move(tensor), port.dtype);
}

absl::StatusOr<Tensor> ShapeOutput(const Tensor& output, const WantedOutput& wanted,
                                   const TritonModel& model) {
  if (PlainType(output.dtype()) == DType::kInvalid)
    return InvalidArgument("no message can hold a ", DTypeName(output.dtype()));
  Tensor tensor = ToPlain(output);
  const inference::ModelOutput* const listed = model.FindOutput(wanted.name);
  if (listed != nullptr && listed->has_reshape()) {
    ASSIGN_OR_RETURN(tensor, Refit(tensor, listed->reshape().shape(), listed->dims(), model));
  }
  if (wanted.classes == 0) return tensor;
  const auto labels = model.labels.find(wanted.name);
  const bool is_batch = listed != nullptr ? model.config.max_batch_size() > 0 : tensor.rank() > 1;
  return TopClasses(tensor, is_batch, wanted.classes,
                    labels != model.labels.end() ? labels->second : std::span<const std::string>());
}

}  // namespace

absl::StatusOr<std::vector<InferOutput>> InferOptions::SelectOutputs(
    const Answer& answer, const TritonModel& model) const {
  std::vector<WantedOutput> all;
  if (outputs.empty()) {
    for (const inference::ModelOutput& output : model.config.output())
      all.push_back({output.name(), are_all_binary});
  }
  if (outputs.empty() && all.empty()) {
    for (const Port& port : answer.ports) all.push_back({port.key, are_all_binary});
  }
  std::vector<InferOutput> selected;
  for (const WantedOutput& wanted : outputs.empty() ? all : outputs) {
    const auto port = std::ranges::find(answer.ports, wanted.name, &Port::key);
    if (port == answer.ports.end())
      return InvalidArgument("There is no output ", Named(wanted.name));
    absl::StatusOr<Tensor> tensor =
        ShapeOutput(answer.outputs[port - answer.ports.begin()], wanted, model);
    if (!tensor.ok()) return Within("output '" + port->key + "'", tensor.status());
    selected.push_back({port->key, *std::move(tensor), wanted.is_binary});
  }
  return selected;
}

absl::Status InferRequest::AddInput(absl::string_view name, const InferInput& input) {
  if (inputs.size() == kMaxNamedTensors) return TooManyTensors();
  if (inputs.emplace(name, input).second) return absl::OkStatus();
  return InvalidArgument("There are two inputs ", Named(name));
}

absl::Status InferRequest::AddOutput(WantedOutput output) {
  if (options.outputs.size() == kMaxNamedTensors) return TooManyTensors();
  if (output.classes < 0) return InvalidArgument("'classification' cannot be negative");
  options.outputs.push_back(std::move(output));
  return absl::OkStatus();
}

Call InferRequest::ToCall(const TritonModel& model) const {
  Call call{.signature = signature, .id = ToRequestId(options.id)};
  for (const WantedOutput& output : options.outputs) call.outputs.push_back(output.name);
  if (options.outputs.empty()) {
    for (const inference::ModelOutput& output : model.config.output())
      call.outputs.push_back(output.name());
  }
  if (timeout_micros > 0) call.max_queue_time = absl::Microseconds(timeout_micros);
  return call;
}

absl::StatusOr<Ports> InferRequest::FindGiven(const Ports& optional, const Ports& required) const {
  if (!only_input) return MatchInputs(inputs, optional, required);
  if (required.size() == 1) return Ports();
  return InvalidArgument("A body with no JSON is one input, and the signature takes ",
                         ListKeys(required));
}

absl::StatusOr<std::vector<Tensor>> InferRequest::ReadInputs(const Ports& ports,
                                                             const TritonModel& model) const {
  std::vector<Tensor> tensors;
  for (const Port& port : ports) {
    absl::StatusOr<Tensor> tensor =
        ReadInferInput(only_input ? *only_input : inputs.at(port.key), port, model);
    if (!tensor.ok()) return Within("input '" + port.key + "'", tensor.status());
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

std::string ToRequestId(absl::string_view id) {
  id = id.substr(0, kMaxRequestIdBytes);
  if (CheckRequestId(id).ok()) return std::string(id);
  return absl::CHexEscape(id).substr(0, kMaxRequestIdBytes);
}

absl::StatusOr<std::optional<int64_t>> ParseVersion(absl::string_view text) {
  if (text.empty()) return std::nullopt;
  if (int64_t number = 0;
      std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number))
    return number;
  return InvalidArgument("A version is a whole number, so there is none ", Named(text));
}

absl::Status NoSharedMemory() {
  return absl::UnimplementedError("graphtap has no shared memory. Send binary tensors instead.");
}

}  // namespace graphtap
