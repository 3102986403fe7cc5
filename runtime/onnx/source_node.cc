#include "runtime/onnx/source_node.h"

#include "base/overloaded.h"
#include "base/status.h"
#include "runtime/onnx/op_table.h"

namespace graphtap::onnx {
namespace {

// Fails if the attribute holds a value of another kind, which would be read as zero.
void CheckKind(const proto::onnx::Attribute& given, bool has_kind, const char* kind, Builder& b) {
  if (!has_kind && (given.has_i() || given.has_f() || given.has_s()))
    b.Fail(InvalidArgument("the attribute '", given.name(), "' must be ", kind));
}

}  // namespace

Sym SourceNode::operator[](size_t index) const {
  return Optional(index) ? inputs[index] : b.Fail(InvalidArgument("input ", index, " is missing"));
}

Sym SourceNode::List(const std::string& name, size_t index) const {
  if (Find(name) != nullptr) return b.Ints(Ints(name));
  return Optional(index) ? inputs[index].As(DType::kInt64) : Sym();
}

const proto::onnx::Attribute* SourceNode::Find(const std::string& name) const {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : found->second;
}

const proto::onnx::Attribute& SourceNode::Required(const std::string& name) const {
  if (Find(name) != nullptr) return *Find(name);
  b.Fail(InvalidArgument("the attribute '", name, "' is missing"));
  return proto::onnx::Attribute::default_instance();
}

int64_t SourceNode::Int(const std::string& name, int64_t otherwise) const {
  const proto::onnx::Attribute* const given = Find(name);
  if (given == nullptr) return otherwise;
  CheckKind(*given, given->has_i(), "an integer", b);
  return given->i();
}

float SourceNode::Float(const std::string& name, float otherwise) const {
  const proto::onnx::Attribute* const given = Find(name);
  if (given == nullptr) return otherwise;
  CheckKind(*given, given->has_f(), "a float", b);
  return given->f();
}

std::string SourceNode::String(const std::string& name, const std::string& otherwise) const {
  const proto::onnx::Attribute* const given = Find(name);
  if (given == nullptr) return otherwise;
  CheckKind(*given, given->has_s(), "a string", b);
  return given->s();
}

Shape SourceNode::Ints(const std::string& name, const Shape& otherwise) const {
  if (Find(name) == nullptr) return otherwise;
  return {Find(name)->ints().begin(), Find(name)->ints().end()};
}

Tensor SourceNode::Values(std::initializer_list<const char*> names) const {
  for (const char* const name : names) {
    const proto::onnx::Attribute* const given = Find(name);
    if (given == nullptr) continue;
    if (!given->ints().empty()) return VectorOf<int64_t>(given->ints());
    if (!given->floats().empty()) return VectorOf<float>(given->floats());
    if (!given->strings().empty()) return VectorOf<std::string>(given->strings());
    if (!given->has_t()) continue;
    const Tensor value = context.ReadValue(given->t());
    return value.Reshaped({value.size()});
  }
  return Tensor::Of<float>({0}, {});
}

ValueType SourceNode::Type(const std::string& name, const ValueType& otherwise) const {
  if (Int(name, 0) == 0) return otherwise;
  const absl::StatusOr<ValueType> type = ReadElementType(Int(name, 0));
  b.Fail(type.status());
  return type.value_or(otherwise);
}

Attrs SourceNode::PassOn(const Attrs& kinds) const {
  Attrs attrs;
  for (const auto& [name, kind] : kinds) {
    const proto::onnx::Attribute* const given = Find(name);
    if (given == nullptr) continue;
    if (std::holds_alternative<int64_t>(kind)) attrs[name] = given->i();
    if (std::holds_alternative<float>(kind)) attrs[name] = given->f();
    if (std::holds_alternative<std::string>(kind)) attrs[name] = given->s();
    if (std::holds_alternative<std::vector<int64_t>>(kind))
      attrs[name] = std::vector<int64_t>(given->ints().begin(), given->ints().end());
    if (std::holds_alternative<std::vector<std::string>>(kind))
      attrs[name] = std::vector<std::string>(given->strings().begin(), given->strings().end());
  }
  return attrs;
}

Syms SourceNode::Apply(const std::string& op, Syms given, const Settings& settings,
                       size_t count) const {
  return SourceNode{b, context}.Forward(op, std::move(given), settings, count);
}

Syms SourceNode::Forward(const std::string& op, Syms given, const Settings& settings,
                         size_t count) const {
  SourceNode other{b, context, kLastOpset, std::move(given), count, attributes};
  std::deque<proto::onnx::Attribute> added;
  for (const auto& [name, value] : settings) {
    proto::onnx::Attribute& attribute = added.emplace_back();
    std::visit(Overloaded{[&](int64_t number) { attribute.set_i(number); },
                          [&](float number) { attribute.set_f(number); },
                          [&](const std::string& text) { attribute.set_s(text); },
                          [&](const Shape& list) {
                            attribute.mutable_ints()->Add(list.begin(), list.end());
                          }},
               value);
    other.attributes[name] = &attribute;
  }
  Syms outputs = AllOps().Find("", op, kLastOpset)->translate(other);
  outputs.resize(count, {&b});
  return outputs;
}

Syms SourceNode::Plan(const std::string& op, const Sym& x, Syms settings) const {
  settings.insert(settings.begin(), x.Sizes());
  return b.Ops(op, settings);
}

Sym SourceNode::Along(const Sym& vector, const Sym& x, int64_t axis) const {
  if (x.rank < 0 || axis < -x.rank || axis >= x.rank)
    return vector.Reshaped(Plan("_SizesAlong", x, {b.Int(axis)})[0]);
  Shape sizes(axis < 0 ? -axis : x.rank - axis, 1);
  sizes[0] = -1;
  return vector.Reshaped(b.Ints(sizes)).WithRank(static_cast<int>(sizes.size()));
}

Sym SourceNode::StartingAt(const Sym& part, const Sym& x, int64_t axis) const {
  const auto rank_of = [&](const Sym& y) {
    return y.rank >= 0 ? b.Int(y.rank) : y.To("Rank").As(DType::kInt64);
  };
  const Sym from_axis = axis < 0 ? b.Int(axis).To("Neg") : rank_of(x) - b.Int(axis);
  const Sym count = (from_axis - rank_of(part)).To("Maximum", {b.Int(0)});
  const Sym ones = b.Op("Pack", {count}).To("Fill", {b.Int(1)});
  // Its rank is at most that of `x`, which is all that the rank of a broadcast depends on.
  return part.Reshaped(b.Concat({part.Sizes(), ones})).WithRank(x.rank);
}

Syms SourceNode::OnLastAxis(const Sym& x, int64_t axis,
                            const std::function<Syms(const Sym&)>& op) const {
  const bool is_last = axis == -1 || (x.rank > 0 && axis == x.rank - 1);
  const Sym swap = is_last ? Sym() : Plan("_SwapWithLast", x, {b.Int(axis)})[0];
  Syms results = op(swap ? x.To("Transpose", {swap}) : x);
  for (Sym& result : results)
    result = (swap ? result.To("Transpose", {swap}) : result).WithRank(x.rank);
  return results;
}

Sym SourceNode::Refuse(absl::string_view what) const {
  return b.Fail(absl::UnimplementedError(absl::StrCat(what, " is not supported")));
}

}  // namespace graphtap::onnx
