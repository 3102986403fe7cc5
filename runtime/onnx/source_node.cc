#include "runtime/onnx/source_node.h"

#include "base/status.h"

namespace graphtap::onnx {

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
  return Find(name) != nullptr ? Find(name)->i() : otherwise;
}

float SourceNode::Float(const std::string& name, float otherwise) const {
  return Find(name) != nullptr ? Find(name)->f() : otherwise;
}

std::string SourceNode::String(const std::string& name, const std::string& otherwise) const {
  return Find(name) != nullptr ? Find(name)->s() : otherwise;
}

Shape SourceNode::Ints(const std::string& name, const Shape& otherwise) const {
  if (Find(name) == nullptr) return otherwise;
  return {Find(name)->ints().begin(), Find(name)->ints().end()};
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

void OpTable::Add(const std::string& op, OpKind kind, SingleTranslator translate) {
  AddMany(op, kind, [translate = std::move(translate)](const SourceNode& node) {
    return Syms{translate(node)};
  });
}

const OpTable& AllOps() {
  static const OpTable kTable = [] {
    OpTable table;
    for (const auto add : {AddControlOps, AddIndexOps, AddLayerOps, AddMathOps, AddRecurrentOps,
                           AddShapeOps, AddWindowOps}) {
      add(table);
    }
    return table;
  }();
  return kTable;
}

}  // namespace graphtap::onnx
