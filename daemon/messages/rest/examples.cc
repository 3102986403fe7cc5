#include "daemon/messages/rest/examples.h"

#include <absl/container/flat_hash_set.h>

#include "base/status.h"
#include "daemon/messages/estimator.h"
#include "daemon/messages/json_tensor.h"
#include "graphtap/proto/example.pb.h"

namespace graphtap {
namespace {

using Type = JsonValue::Type;
using Feature = proto::Example::Feature;

// The way a value is written decides its kind.
absl::Status AddValue(JsonValue value, Feature& feature) {
  const Feature::KindCase kind = feature.kind_case();
  if (value.is(Type::kString) || IsBase64Object(value)) {
    ASSIGN_OR_RETURN(*feature.mutable_bytes_list()->add_value(), ReadBytes(value));
  } else if (value.is(Type::kTrue) || value.is(Type::kFalse)) {
    feature.mutable_int64_list()->add_value(value.is(Type::kTrue) ? 1 : 0);
  } else if (const std::optional<int64_t> integer = ReadNumber<int64_t>(value)) {
    feature.mutable_int64_list()->add_value(*integer);
  } else if (const std::optional<float> number = ReadNumber<float>(value);
             number && value.text().find_first_not_of("-0123456789") != absl::string_view::npos) {
    feature.mutable_float_list()->add_value(*number);
  } else {
    return InvalidArgument(value.Describe(), " is not a float, an int64 or a string");
  }
  if (kind == Feature::KIND_NOT_SET || kind == feature.kind_case()) return absl::OkStatus();
  return InvalidArgument("the list mixes kinds at ", value.Describe(), "; write a float as 1.0");
}

absl::StatusOr<proto::Example> ReadFeatures(JsonValue object) {
  if (!object.is(Type::kObject))
    return InvalidArgument("must be an object, and is ", object.Describe());
  proto::Example example;
  for (JsonValue key = object.begin(); key != object.end(); key = key.end().end()) {
    proto::Example::Features::Entry& entry = *example.mutable_features()->add_feature();
    entry.set_key(std::string(key.text()));
    const JsonValue values = key.end();
    for (JsonValue value = values.is(Type::kList) ? values.begin() : values; value != values.end();
         ++value) {
      const absl::Status status = AddValue(value, *entry.mutable_value());
      if (!status.ok()) return Within("feature '" + entry.key() + "'", status);
    }
  }
  return example;
}

void AddContext(const proto::Example& context, proto::Example& example) {
  absl::flat_hash_set<std::string> own;
  for (const auto& entry : example.features().feature()) own.insert(entry.key());
  for (const auto& entry : context.features().feature()) {
    if (!own.contains(entry.key())) *example.mutable_features()->add_feature() = entry;
  }
}

}  // namespace

absl::StatusOr<Tensor> ReadExamples(JsonValue body) {
  const std::optional<JsonValue> examples = body.Find("examples");
  if (!examples || !examples->is(Type::kList) || examples->size() == 0)
    return InvalidArgument("'examples' must be a list with at least one example");
  proto::Example context;
  if (const std::optional<JsonValue> features = body.Find("context")) {
    ASSIGN_OR_RETURN(context, Within("context", ReadFeatures(*features)));
  }
  if (context.ByteSizeLong() * examples->size() > kMaxExamplesBytes) {
    return InvalidArgument("With its context in every example, the request is over ",
                           FormatBytes(kMaxExamplesBytes));
  }
  ASSIGN_OR_RETURN(Tensor tensor,
                   Tensor::Allocate(DType::kString, {static_cast<int64_t>(examples->size())}));
  size_t index = 0;
  for (const JsonValue features : *examples) {
    ASSIGN_OR_RETURN(proto::Example example,
                     Within(absl::StrCat("example ", index), ReadFeatures(features)));
    if (context.has_features()) AddContext(context, example);
    tensor.mutable_values<std::string>()[index++] = example.SerializeAsString();
  }
  return tensor;
}

}  // namespace graphtap
