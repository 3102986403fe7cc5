#include "base/status.h"
#include "daemon/messages/estimator.h"
#include "daemon/messages/json_tensor.h"
#include "daemon/messages/plain_tensor.h"
#include "daemon/messages/rest/bodies.h"
#include "daemon/messages/rest/examples.h"

namespace graphtap {
namespace {

using Type = JsonValue::Type;

bool IsNamed(JsonValue value) { return value.is(Type::kObject) && !IsBase64Object(value); }

// Nested lists cannot show the sizes that come after an empty dimension. So an empty list stands
// for all the dimensions that are left, with the sizes that the signature declares, and otherwise
// 0.
Shape CompleteEmptyShape(const Shape& shape, const PartialShape& declared) {
  if (shape.empty() || !declared.dims || declared.dims->size() <= shape.size()) return shape;
  Shape whole(shape.begin(), shape.end() - 1);
  for (const int64_t size : std::span(*declared.dims).subspan(whole.size()))
    whole.push_back(std::max<int64_t>(size, 0));
  return std::ranges::count(whole, 0) > 0 ? whole : shape;
}

// In the columnar form there is one row, which is the whole tensor.
absl::StatusOr<Tensor> ReadValues(std::span<const JsonValue> rows, const Port& port, Form form) {
  ASSIGN_OR_RETURN(Tensor tensor, ReadRows(rows, PlainType(port.dtype)));
  if (form == Form::kColumns)
    tensor = tensor.Reshaped({tensor.shape().begin() + 1, tensor.shape().end()});
  if (tensor.size() == 0) {
    Shape shape = CompleteEmptyShape(tensor.shape(), PlainShape(port.dtype, port.shape));
    ASSIGN_OR_RETURN(tensor, Tensor::Allocate(tensor.dtype(), std::move(shape)));
  }
  return FromPlain(std::move(tensor), port.dtype);
}

absl::StatusOr<Tensor> ReadInput(std::span<const JsonValue> rows, const Port& port, Form form) {
  if (PlainType(port.dtype) == DType::kInvalid) {
    return absl::Status(
        form == Form::kRows ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kUnimplemented,
        absl::StrCat("Conversion of JSON to type ", DTypeName(port.dtype),
                     " is not supported, for input '", port.key, "'"));
  }
  absl::StatusOr<Tensor> tensor = ReadValues(rows, port, form);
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
    ASSIGN_OR_RETURN(tensors.emplace_back(), ReadInput(rows, port, Form::kRows));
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
    ASSIGN_OR_RETURN(tensors.emplace_back(), ReadInput({&*value, 1}, port, Form::kColumns));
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
  RETURN_IF_ERROR(CheckTakesExamples(ports));
  ASSIGN_OR_RETURN(Tensor examples, ReadExamples(body));
  return std::vector{std::move(examples)};
}

}  // namespace graphtap
