// Sequences and optionals.

#include "base/status.h"
#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

using Kind = ValueType::Kind;

// Returns input 0, and fails the import unless it is a sequence of tensors.
Sym SequenceIn(const SourceNode& node) {
  const Kind kind = node[0].type().kind;
  if (kind == Kind::kLabelledRows) return node.Refuse("a sequence of maps");
  return kind == Kind::kSequence ? node[0]
                                 : node.b.Fail(InvalidArgument("input 0 is not a sequence"));
}

Sym SequenceLength(const SourceNode& node) {
  return SequenceIn(node).To("TensorListLength").As(DType::kInt64).WithRank(0);
}

Sym SequenceInsert(const SourceNode& node) {
  const Sym list = SequenceIn(node);
  return (node.Optional(2) ? list.To("_SequenceInsert", {node[1], node[2].As(DType::kInt64)})
                           : list.To("TensorListPushBack", {node[1]}))
      .Typed(list.type());
}

Sym SplitToSequence(const SourceNode& node) {
  const bool keeps_axis = node.Optional(1) || node.Int("keepdims", 1) != 0;
  return node[0]
      .To("_SplitToSequence", {node.Optional(1) ? node[1].As(DType::kInt64) : node.b.Int(1)},
          {{"axis", node.Int("axis", 0)}, {"keeps_axis", keeps_axis}})
      .Typed(SequenceOf(node[0].dtype));
}

Syms SequenceMap(const SourceNode& node) {
  const proto::onnx::Graph& graph = node.Required("body").g();
  return ForEach(SequenceLength(node), {}, graph.output_size(), [&](const Sym& turn, const Syms&) {
    Syms items(node.inputs.size());
    for (size_t i = 0; i < items.size(); ++i)
      items[i] = node[i].type().kind == Kind::kSequence
                     ? node.Apply("SequenceAt", {node[i], turn})[0]
                     : node[i];
    return node.context.ImportSubgraph(graph, items);
  });
}

Sym MakeOptional(const SourceNode& node) {
  if (node.Optional(0)) return Wrapped(node[0]);
  const absl::StatusOr<ValueType> element = ReadType(node.Required("type").tp());
  return element.ok() ? node.b.Op("OptionalNone", {}).Typed(OptionalOf(*element))
                      : node.b.Fail(element.status());
}

Syms PartsOf(const Sym& optional, const std::vector<DType>& dtypes) {
  return optional.builder->Ops(
      "OptionalGetValue", {optional},
      {{"output_types", dtypes}, {"output_shapes", std::vector<PartialShape>(dtypes.size())}});
}

}  // namespace

Sym Wrapped(const Sym& value) {
  return value.To("OptionalFromValue").Typed(OptionalOf(value.type()));
}

Sym Unwrapped(const Sym& optional) {
  const ValueType type = optional.type();
  if (type.kind != Kind::kOptional) return optional;
  return PartsOf(optional, {type.element->held_as()})[0].Typed(*type.element);
}

Syms EntriesOf(const Sym& map) {
  const ValueType type = map.type();
  if (type.kind != Kind::kMap) map.builder->Fail(InvalidArgument("input 0 is not a map"));
  return PartsOf(map, {type.key_dtype, type.dtype});
}

void AddSequenceOps(OpTable& table) {
  const auto add = [&](const char* op, const OpTable::SingleTranslator& translate) {
    table.Add(op, OpKind::kNeedsDType, translate);
  };
  add("ConcatFromSequence", [](const SourceNode& node) {
    return SequenceIn(node).To("_ConcatFromSequence", {},
                               {{"T", node[0].type().dtype},
                                {"axis", node.Required("axis").i()},
                                {"new_axis", node.Int("new_axis", 0) != 0}});
  });
  add("Optional", MakeOptional);
  add("OptionalGetElement", [](const SourceNode& node) { return Unwrapped(node[0]); });
  add("OptionalHasElement", [](const SourceNode& node) {
    const Sym value = node.Optional(0);
    if (value.type().kind == Kind::kOptional) return value.To("OptionalHasValue").WithRank(0);
    return node.b.Const(Tensor::Scalar(static_cast<bool>(value)));
  });
  add("SequenceAt", [](const SourceNode& node) {
    return SequenceIn(node).To("_SequenceAt", {node[1].As(DType::kInt64)},
                               {{"T", node[0].type().dtype}});
  });
  add("SequenceConstruct", [](const SourceNode& node) {
    Sym list = NewList(node.b, node[0].dtype);
    for (const Sym& item : node.inputs) list = list.To("TensorListPushBack", {item});
    return list.Typed(SequenceOf(node[0].dtype));
  });
  add("SequenceEmpty", [](const SourceNode& node) {
    return NewList(node.b, node.Type("dtype", {.dtype = DType::kFloat}).dtype);
  });
  add("SequenceErase", [](const SourceNode& node) {
    const Sym position = node.Optional(1) ? node[1].As(DType::kInt64) : node.b.Int(-1);
    return SequenceIn(node).To("_SequenceErase", {position}).Typed(node[0].type());
  });
  add("SequenceInsert", SequenceInsert);
  add("SequenceLength", SequenceLength);
  table.AddMany("SequenceMap", OpKind::kNeedsDType, SequenceMap);
  add("SplitToSequence", SplitToSequence);
}

}  // namespace graphtap::onnx
