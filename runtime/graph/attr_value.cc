#include "runtime/graph/attr_value.h"

#include "base/overloaded.h"
#include "base/status.h"
#include "runtime/tensor/tensor_proto.h"

namespace graphtap {
namespace {

// Lists how a text graph spells each of AttrValue's types.
constexpr std::array<absl::string_view, std::variant_size_v<AttrValue>> kSpellings = {
    "b",
    "i",
    "f",
    "s",
    "type",
    "shape",
    "tensor",
    "list { i }",
    "list { f }",
    "list { s }",
    "list { type }",
    "list { shape }",
    "func",
    "list { func }"};

// An empty list is spelt "list".
std::string Spelling(const proto::AttrValue& message) {
  if (message.value_case() == proto::AttrValue::VALUE_NOT_SET) return "nothing";
  std::string spelling(
      proto::AttrValue::descriptor()->FindFieldByNumber(message.value_case())->name());
  if (!message.has_list()) return spelling;
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  proto::AttrValue::ListValue::GetReflection()->ListFields(message.list(), &fields);
  for (const auto* field : fields) absl::StrAppend(&spelling, " { ", field->name(), " }");
  return spelling;
}

}  // namespace

absl::Status CheckAttrType(const proto::AttrValue& message, const AttrValue& like) {
  const absl::string_view wanted = kSpellings[like.index()];
  const std::string given = Spelling(message);
  // Old writers stored an empty list as no value at all.
  const bool is_empty_list = given == "list" || given == "nothing";
  if (given == wanted || (is_empty_list && wanted.substr(0, 4) == "list")) return absl::OkStatus();
  return InvalidArgument("the value must be given as '", wanted, "', not '", given, "'");
}

absl::StatusOr<AttrValue> DecodeAttr(const proto::AttrValue& message, const AttrValue& like) {
  RETURN_IF_ERROR(CheckAttrType(message, like));
  using Result = absl::StatusOr<AttrValue>;
  const auto& list = message.list();
  const auto copy = [](const auto& field) {
    return AttrValue(std::vector(field.begin(), field.end()));
  };
  const auto convert = [](const auto& field) -> Result {
    ASSIGN_OR_RETURN(auto value, FromProto(field));
    return AttrValue(std::move(value));
  };
  return std::visit(
      Overloaded{[&](bool) -> Result { return AttrValue(message.b()); },
                 [&](int64_t) -> Result { return AttrValue(message.i()); },
                 [&](float) -> Result { return AttrValue(message.f()); },
                 [&](const std::string&) -> Result { return AttrValue(message.s()); },
                 [&](DType) -> Result { return AttrValue(DTypeFromProto(message.type())); },
                 [&](const PartialShape&) { return convert(message.shape()); },
                 [&](const Tensor&) { return convert(message.tensor()); },
                 [&](const std::vector<int64_t>&) -> Result { return copy(list.i()); },
                 [&](const std::vector<float>&) -> Result { return copy(list.f()); },
                 [&](const std::vector<std::string>&) -> Result { return copy(list.s()); },
                 [&](const std::vector<DType>&) -> Result {
                   std::vector<DType> dtypes(list.type_size());
                   std::ranges::transform(list.type(), dtypes.begin(), &DTypeFromProto);
                   return AttrValue(std::move(dtypes));
                 },
                 [&](const std::vector<PartialShape>&) -> Result {
                   std::vector<PartialShape> shapes;
                   for (const auto& shape : list.shape()) {
                     ASSIGN_OR_RETURN(shapes.emplace_back(), FromProto(shape));
                   }
                   return AttrValue(std::move(shapes));
                 },
                 [&](const FunctionName&) -> Result {
                   return AttrValue(FunctionName{message.func().name()});
                 },
                 [&](const std::vector<FunctionName>&) -> Result {
                   std::vector<FunctionName> names;
                   for (const auto& function : list.func()) names.push_back({function.name()});
                   return AttrValue(std::move(names));
                 }},
      like);
}

proto::AttrValue EncodeAttr(const AttrValue& value) {
  proto::AttrValue message;
  auto& list = *message.mutable_list();  // Setting a single value discards it.
  std::visit(
      Overloaded{
          [&](bool flag) { message.set_b(flag); }, [&](int64_t number) { message.set_i(number); },
          [&](float number) { message.set_f(number); },
          [&](const std::string& text) { message.set_s(text); },
          [&](DType dtype) { message.set_type(ToProto(dtype)); },
          [&](const PartialShape& shape) { *message.mutable_shape() = ToProto(shape); },
          [&](const Tensor& tensor) { *message.mutable_tensor() = ToProto(tensor); },
          [&](const std::vector<int64_t>& all) { list.mutable_i()->Add(all.begin(), all.end()); },
          [&](const std::vector<float>& all) { list.mutable_f()->Add(all.begin(), all.end()); },
          [&](const std::vector<std::string>& all) {
            list.mutable_s()->Add(all.begin(), all.end());
          },
          [&](const std::vector<DType>& all) {
            for (const DType dtype : all) list.add_type(ToProto(dtype));
          },
          [&](const std::vector<PartialShape>& all) {
            for (const PartialShape& shape : all) *list.add_shape() = ToProto(shape);
          },
          [&](const FunctionName& function) { message.mutable_func()->set_name(function.name); },
          [&](const std::vector<FunctionName>& all) {
            for (const FunctionName& function : all) list.add_func()->set_name(function.name);
          }},
      value);
  return message;
}

}  // namespace graphtap
