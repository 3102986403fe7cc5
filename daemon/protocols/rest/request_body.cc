#include <absl/strings/str_join.h>

#include "base/status.h"
#include "daemon/protocols/rest/bodies.h"
#include "daemon/protocols/rest/examples.h"
#include "daemon/protocols/rest/json_tensor.h"

namespace graphtap {
namespace {

using Type = JsonValue::Type;

std::string ListKeys(const Ports& ports) {
  return absl::StrJoin(ports, ", ", [](std::string* out, const Port& port) { *out += port.key; });
}

bool IsNamed(JsonValue value) { return value.is(Type::kObject) && !IsBase64Object(value); }

absl::StatusOr<Tensor> ReadInput(std::span<const JsonValue> rows, const Port& port,
                                 absl::StatusCode code_for_other_types) {
  if (!HasJsonForm(port.dtype)) {
    return absl::Status(code_for_other_types,
                        absl::StrCat("Conversion of JSON to type ", DTypeName(port.dtype),
                                     " is not supported, for input '", port.key, "'"));
  }
  absl::StatusOr<Tensor> tensor = ReadRows(rows, port.dtype);
  return tensor.ok() ? tensor : Within("input '" + port.key + "'", tensor.status());
}

absl::StatusOr<std::vector<Tensor>> ReadInstances(JsonValue instances, const Ports& ports) {
  if (!instances.is(Type::kList)) return InvalidArgument("Expecting 'instances' to be a list");
  if (instances.size() == 0) return InvalidArgument("No values in 'instances' array");
  const bool are_named = IsNamed(instances.begin());
  if (!are_named && ports.size() > 1) {
    return InvalidArgument(
        "instances is a plain list, but expecting list of objects with the keys ", ListKeys(ports));
  }
  std::vector<Tensor> tensors;
  std::vector<JsonValue> rows;
  for (const Port& port : ports) {
    rows.clear();
    for (const JsonValue instance : instances) {
      const std::optional<JsonValue> row = are_named ? instance.Find(port.key) : instance;
      if (!row || (are_named && instance.size() != ports.size())) {
        return InvalidArgument("Failed to process element: ", rows.size(),
                               " of 'instances' list. It must be an object with exactly the keys ",
                               ListKeys(ports));
      }
      rows.push_back(*row);
    }
    ASSIGN_OR_RETURN(tensors.emplace_back(),
                     ReadInput(rows, port, absl::StatusCode::kInvalidArgument));
  }
  return tensors;
}

absl::StatusOr<std::vector<Tensor>> ReadColumns(JsonValue inputs, const Ports& ports) {
  const bool are_named = IsNamed(inputs);
  if (!are_named && ports.size() > 1) {
    return InvalidArgument("inputs is a plain value/list, but expecting an object with the keys ",
                           ListKeys(ports));
  }
  std::vector<Tensor> tensors;
  for (const Port& port : ports) {
    const std::optional<JsonValue> value = are_named ? inputs.Find(port.key) : inputs;
    if (!value) {
      return InvalidArgument("Missing named input: ", port.key,
                             " in 'inputs' object. The signature takes ", ListKeys(ports));
    }
    ASSIGN_OR_RETURN(const Tensor row,
                     ReadInput({&*value, 1}, port, absl::StatusCode::kUnimplemented));
    tensors.push_back(row.Reshaped({row.shape().begin() + 1, row.shape().end()}));
  }
  return tensors;
}

absl::StatusOr<Form> FormOf(Method method, JsonValue body) {
  if (method == Method::kClassify) return Form::kClassify;
  if (method == Method::kRegress) return Form::kRegress;
  const bool has_rows = body.Find("instances").has_value();
  const bool has_columns = body.Find("inputs").has_value();
  if (has_rows && has_columns)
    return InvalidArgument("Not formatted correctly: both 'inputs' and 'instances' keys exist");
  if (!has_rows && !has_columns) return InvalidArgument("Missing 'inputs' or 'instances' key");
  return has_rows ? Form::kRows : Form::kColumns;
}

}  // namespace

absl::StatusOr<RequestBody> RequestBody::Parse(Method method, std::string text) {
  ASSIGN_OR_RETURN(JsonDocument document, JsonDocument::Parse(std::move(text)));
  const JsonValue body = document.root();
  if (!body.is(Type::kObject))
    return InvalidArgument("The body must be an object, and is ", body.Describe());
  if (const auto name = body.Find("signature_name"); name && !name->is(Type::kString))
    return InvalidArgument("'signature_name' key must be a string value.");
  ASSIGN_OR_RETURN(const Form form, FormOf(method, body));
  return RequestBody(std::move(document), form);
}

absl::string_view RequestBody::signature() const {
  const std::optional<JsonValue> name = document_.root().Find("signature_name");
  return name ? name->text() : "";
}

absl::StatusOr<Ports> RequestBody::FindGiven(const Ports& optional, const Ports& required) const {
  if (optional.empty() || (form_ != Form::kRows && form_ != Form::kColumns)) return Ports();
  JsonValue values = *document_.root().Find(form_ == Form::kRows ? "instances" : "inputs");
  if (form_ == Form::kRows && values.is(Type::kList) && values.size() > 0) values = values.begin();
  if (!IsNamed(values)) return required.empty() ? optional : Ports();
  Ports given;
  std::ranges::copy_if(optional, std::back_inserter(given),
                       [&](const Port& port) { return values.Find(port.key).has_value(); });
  // A mistyped key would otherwise get an answer from the stored value.
  if (values.size() <= required.size() + given.size()) return given;
  return InvalidArgument("The request has a key that the signature lacks. It takes ",
                         ListKeys(required), ", and optionally ", ListKeys(optional));
}

absl::StatusOr<std::vector<Tensor>> RequestBody::ReadInputs(const Ports& ports) const {
  const JsonValue body = document_.root();
  if (ports.empty() && !(form_ == Form::kColumns && IsNamed(*body.Find("inputs"))))
    return InvalidArgument("Failed to get input map for signature: it has no inputs");
  if (form_ == Form::kRows) return ReadInstances(*body.Find("instances"), ports);
  if (form_ == Form::kColumns) return ReadColumns(*body.Find("inputs"), ports);
  if (ports.size() != 1 || ports[0].key != "inputs" || ports[0].dtype != DType::kString) {
    return InvalidArgument(
        "To classify or regress, a signature must have one string input called 'inputs'; this one "
        "takes ",
        ListKeys(ports));
  }
  ASSIGN_OR_RETURN(Tensor examples, ReadExamples(body));
  return std::vector{std::move(examples)};
}

}  // namespace graphtap
