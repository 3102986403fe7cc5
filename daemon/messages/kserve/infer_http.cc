#include "daemon/messages/kserve/infer_http.h"

#include <absl/strings/numbers.h>
#include <re2/re2.h>

#include "daemon/messages/json_tensor.h"
#include "daemon/messages/kserve/datatypes.h"
#include "http/request_id.h"

namespace graphtap {
namespace {

using Type = JsonValue::Type;

// Clients write null for a member that they leave out.
std::optional<JsonValue> FindMember(JsonValue object, absl::string_view key) {
  const std::optional<JsonValue> value = object.Find(key);
  return value && !value->is(Type::kNull) ? value : std::nullopt;
}

std::optional<JsonValue> FindParameter(JsonValue object, absl::string_view key) {
  const std::optional<JsonValue> parameters = object.Find("parameters");
  return parameters ? FindMember(*parameters, key) : std::nullopt;
}

absl::StatusOr<int64_t> ReadCountParameter(JsonValue object, absl::string_view key) {
  const std::optional<JsonValue> value = FindParameter(object, key);
  const int64_t count = value ? ReadNumber<int64_t>(*value).value_or(-1) : 0;
  if (count >= 0) return count;
  return InvalidArgument("'", key, "' must be a whole number, and is ", value->Describe());
}

absl::StatusOr<bool> ReadBoolParameter(JsonValue object, absl::string_view key, bool otherwise) {
  const std::optional<JsonValue> value = FindParameter(object, key);
  if (!value) return otherwise;
  if (value->is(Type::kTrue) || value->is(Type::kFalse)) return value->is(Type::kTrue);
  return InvalidArgument("'", key, "' must be a boolean, and is ", value->Describe());
}

absl::StatusOr<absl::string_view> ReadText(std::optional<JsonValue> value, absl::string_view key) {
  if (value && value->is(Type::kString)) return value->text();
  return InvalidArgument("'", key, "' must be a string");
}

absl::StatusOr<Shape> ReadSizes(std::optional<JsonValue> sizes) {
  if (!sizes || !sizes->is(Type::kList) || sizes->size() > kMaxRank)
    return InvalidArgument("'shape' must be a list of at most ", kMaxRank, " sizes");
  Shape shape;
  for (const JsonValue size : *sizes) {
    if (shape.emplace_back(ReadNumber<int64_t>(size).value_or(-1)) < 0)
      return InvalidArgument("in 'shape', ", size.Describe(), " is not a size");
  }
  return shape;
}

// Takes the input's bytes, if it has any, from the start of `binary`.
absl::Status AddJsonInput(JsonValue object, absl::string_view& binary, InferRequest& request) {
  if (FindParameter(object, "shared_memory_region")) return NoSharedMemory();
  ASSIGN_OR_RETURN(const absl::string_view name, ReadText(object.Find("name"), "name"));
  InferInput input;
  ASSIGN_OR_RETURN(input.datatype, ReadText(object.Find("datatype"), "datatype"));
  ASSIGN_OR_RETURN(input.shape, ReadSizes(object.Find("shape")));
  const std::optional<JsonValue> data = FindMember(object, "data");
  if (data.has_value() == FindParameter(object, "binary_data_size").has_value())
    return InvalidArgument("it needs either 'data' or the parameter 'binary_data_size'");
  if (data) {
    input.data = *data;
    return request.AddInput(name, input);
  }
  ASSIGN_OR_RETURN(const size_t size, ReadCountParameter(object, "binary_data_size"));
  if (size > binary.size()) {
    return InvalidArgument("its binary_data_size is ", size, ", and only ", binary.size(),
                           " bytes are left after Inference-Header-Content-Length");
  }
  input.data = InferInput::Binary{binary.substr(0, size)};
  binary.remove_prefix(size);
  return request.AddInput(name, input);
}

absl::Status AddJsonOutput(JsonValue object, InferRequest& request) {
  if (FindParameter(object, "shared_memory_region")) return NoSharedMemory();
  ASSIGN_OR_RETURN(const absl::string_view name, ReadText(object.Find("name"), "name"));
  WantedOutput output{std::string(name)};
  ASSIGN_OR_RETURN(output.is_binary,
                   ReadBoolParameter(object, "binary_data", request.options.are_all_binary));
  ASSIGN_OR_RETURN(output.classes, ReadCountParameter(object, "classification"));
  return request.AddOutput(std::move(output));
}

absl::Status ReadEach(std::optional<JsonValue> list, absl::string_view key, const auto& read) {
  if (!list || !list->is(Type::kList)) return InvalidArgument("'", key, "' must be a list");
  size_t index = 0;
  for (const JsonValue item : *list) {
    if (const absl::Status status = read(item); !status.ok())
      return Within(absl::StrCat(key, "[", index, "]"), status);
    ++index;
  }
  return absl::OkStatus();
}

absl::Status ReadInferJson(JsonValue root, absl::string_view binary, InferRequest& request) {
  if (!root.is(Type::kObject))
    return InvalidArgument("The body must be an object, and is ", root.Describe());
  if (const std::optional<JsonValue> id = FindMember(root, "id")) {
    ASSIGN_OR_RETURN(const absl::string_view text, ReadText(id, "id"));
    request.options.id = std::string(text);
  }
  if (const std::optional<JsonValue> name = FindParameter(root, "signature_name")) {
    ASSIGN_OR_RETURN(request.signature, ReadText(name, "signature_name"));
  }
  ASSIGN_OR_RETURN(request.timeout_micros, ReadCountParameter(root, "timeout"));
  ASSIGN_OR_RETURN(request.options.are_all_binary,
                   ReadBoolParameter(root, "binary_data_output", false));
  RETURN_IF_ERROR(ReadEach(root.Find("inputs"), "inputs",
                           [&](JsonValue input) { return AddJsonInput(input, binary, request); }));
  if (!binary.empty())
    return InvalidArgument("The body has ", binary.size(), " bytes that belong to no input");
  const std::optional<JsonValue> outputs = FindMember(root, "outputs");
  if (!outputs) return absl::OkStatus();
  return ReadEach(outputs, "outputs", [&](JsonValue item) { return AddJsonOutput(item, request); });
}

absl::Status CheckFitsJson(const InferOutput& output) {
  const Tensor& tensor = output.tensor;
  const bool is_text = tensor.dtype() != DType::kString ||
                       std::ranges::all_of(tensor.values<std::string>(), IsValidUtf8);
  if (is_text && tensor.size() <= kMaxValuesInAJsonOutput) return absl::OkStatus();
  return InvalidArgument("Output '", output.name, is_text ? "' is too large" : "' is not UTF-8",
                         ", so JSON cannot hold it. Ask for it with the parameter binary_data.");
}

void WriteInferOutput(const InferOutput& output, Json& json) {
  const Tensor& tensor = output.tensor;
  json.Object([&] {
    json.Key("name").String(output.name);
    json.Key("datatype").String(DatatypeOf(tensor.dtype()).name);
    json.Key("shape").Array(tensor.shape(), [&](int64_t size) { json.Number(size); });
    if (output.is_binary) {
      json.Key("parameters").Object([&] {
        json.Key("binary_data_size").Number(BinaryTensorBytes(tensor));
      });
    } else {
      WriteElements(tensor, std::array{tensor.size()}, 0, /*as_base64=*/false, json.Key("data"));
    }
  });
}

}  // namespace

absl::StatusOr<InferRequest> ParseInferBody(absl::string_view body, absl::string_view json_length) {
  size_t length = body.size();
  if (!json_length.empty() && (!absl::SimpleAtoi(json_length, &length) || length > body.size())) {
    return InvalidArgument("Inference-Header-Content-Length must be from 0 to the body's size, ",
                           body.size());
  }
  InferRequest request;
  if (length == 0 && !json_length.empty()) {
    request.only_input = InferInput{.data = InferInput::Bare{body}};
    request.options.are_all_binary = true;
    return request;
  }
  ASSIGN_OR_RETURN(JsonDocument document, JsonDocument::Parse(std::string(body.substr(0, length))));
  request.document = std::make_unique<JsonDocument>(std::move(document));
  RETURN_IF_ERROR(ReadInferJson(request.document->root(), body.substr(length), request));
  return request;
}

std::string PeekAtInferId(absl::string_view body) {
  static const LazyRE2 kFirstKey = {R"re(^\s*\{\s*"id"\s*:\s*"([^"\\]*)")re", RE2::Latin1};
  body = body.substr(0, 2 * kMaxRequestIdBytes);
  std::string id;
  RE2::PartialMatch({body.data(), body.size()}, *kFirstKey, &id);
  return ToRequestId(id);
}

absl::StatusOr<InferBody> EncodeInferBody(const Answer& answer, absl::string_view id,
                                          std::span<const InferOutput> outputs) {
  for (const InferOutput& output : outputs) {
    if (!output.is_binary) RETURN_IF_ERROR(CheckFitsJson(output));
  }
  InferBody reply;
  Json json(&reply.body);
  json.Object([&] {
    if (!id.empty()) json.Key("id").String(id);
    json.Key("model_name").String(answer.model);
    json.Key("model_version").String(absl::StrCat(answer.version));
    json.Key("outputs").Array(outputs, [&](const auto& output) { WriteInferOutput(output, json); });
  });
  for (const InferOutput& output : outputs) {
    if (!output.is_binary) continue;
    if (!reply.json_length) reply.json_length = reply.body.size();
    AppendBinaryTensor(output.tensor, reply.body);
  }
  return reply;
}

}  // namespace graphtap
