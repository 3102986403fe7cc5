// Ops that make tensors, or move their elements in blocks.

#include "base/status.h"
#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

Sym Constant(const SourceNode& node) {
  Builder& b = node.b;
  const std::string kind = node.attributes.size() == 1 ? node.attributes.begin()->first : "value";
  const proto::onnx::Attribute& value = node.Required(kind);
  if (kind == "value") return node.context.ReadTensor(value.t());
  if (kind == "sparse_value") return node.context.ReadTensor(value.sparse_tensor());
  if (kind == "value_float") return b.Const(Tensor::Scalar(value.f()));
  if (kind == "value_int") return b.Int(value.i());
  if (kind == "value_string") return b.Const(Tensor::Scalar(value.s()));
  if (kind == "value_floats") return b.Vector<float>(value.floats());
  if (kind == "value_ints") return b.Vector<int64_t>(value.ints());
  return kind == "value_strings" ? b.Vector<std::string>(value.strings()) : node.Refuse(kind);
}

Sym ConstantOfShape(const SourceNode& node) {
  const Sym value = node.Find("value") != nullptr
                        ? node.context.ReadTensor(node.Find("value")->t()).Scalar()
                        : node.b.Const(Tensor::Scalar(0.0F));
  return node[0].To("Fill", {value}).WithRank(Length(node[0]));
}

Sym ShapeOf(const SourceNode& node) {
  Sym sizes = node[0].Sizes();
  if (node.attributes.empty()) return sizes;
  return sizes.To("StridedSlice", {node.b.Ints({node.Int("start", 0)}),
                                   node.b.Ints({node.Int("end", kMaxRank)}), node.b.Ints({1})});
}

Sym Reshape(const SourceNode& node) {
  const bool is_plain = node.Int("allowzero", 0) != 0 ||
                        std::ranges::count(node[1].Integers().value_or(Shape{0}), 0) == 0;
  return node[0]
      .Reshaped(is_plain ? node[1] : node.Plan("_SizesForZeros", node[0], {node[1]})[0])
      .WithRank(Length(node[1]));
}

Sym Unsqueeze(const SourceNode& node) {
  const Sym x = node[0];
  const Sym axes = node.List("axes", 1);
  const int added = Length(axes);
  const Sym result = added == 1 ? x.To("ExpandDims", {axes})
                                : x.Reshaped(node.Plan("_UnsqueezedSizes", x, {axes})[0]);
  return result.WithRank(x.rank < 0 || added < 0 ? -1 : x.rank + added);
}

Sym Squeeze(const SourceNode& node) {
  const Sym x = node[0];
  const Sym axes = node.List("axes", 1);
  if (!axes) return x.To("Squeeze");
  const std::optional<Shape> known = axes.Integers();
  if (!known) {
    return x.Reshaped(node.Plan("_SqueezedSizes", x, {axes})[0])
        .WithRank(Length(axes) > 0 ? x.rank - Length(axes) : -1);
  }
  return x.To("Squeeze", {}, {{"squeeze_dims", std::vector(known->begin(), known->end())}})
      .WithRank(known->empty() ? -1 : x.rank - static_cast<int>(known->size()));
}

Sym Transpose(const SourceNode& node) {
  if (node.Find("perm") != nullptr) return node[0].Transposed(node.Ints("perm"));
  const Sym axes = node.Plan("_AxesOrAll", node[0], {node.b.Ints({})})[0];
  return node[0].To("Transpose", {axes.To("ReverseV2", {node.b.Ints({0})})}).WithRank(node[0].rank);
}

Sym Slice(const SourceNode& node) {
  Syms settings = {node.List("starts", 1), node.List("ends", 2), node.List("axes", 3),
                   node.List("steps", 4)};
  for (Sym& optional : std::span(settings).subspan(2))
    optional = optional ? optional : node.b.Ints({});
  Syms bounds = node.Plan("_SliceBounds", node[0], settings);
  bounds.resize(3);
  return node[0].To("StridedSlice", bounds).WithRank(node[0].rank);
}

Syms Split(const SourceNode& node) {
  const int64_t axis = node.Int("axis", 0);
  Sym sizes = node.List("split", 1);
  const int64_t count = sizes && Length(sizes) > 0
                            ? Length(sizes)
                            : node.Int("num_outputs", static_cast<int64_t>(node.output_count));
  if (!sizes) sizes = node.Plan("_SplitSizes", node[0], {node.b.Int(axis), node.b.Int(count)})[0];
  Syms parts = node.b.Ops("SplitV", {node[0], sizes, node.b.Int(axis).As(DType::kInt32)},
                          {{"num_split", count}});
  for (Sym& part : parts) part = part.WithRank(node[0].rank);
  return parts;
}

Sym Pad(const SourceNode& node) {
  const Sym x = node[0];
  const std::string mode = node.String("mode", "constant");
  const Sym amounts = node.List("pads", 1);
  Sym value = node.Optional(2);
  if (node.Find("value") != nullptr) value = x.Like(node.Float("value", 0));
  const auto pad = [&](const Sym& cut, const Sym& paddings) {
    if (mode != "constant") return cut.To("_RepeatPad", {paddings}, {{"mode", mode}});
    const bool is_zero = !value || value.Number() == 0 || value.KnownSizes() == Shape{0};
    return is_zero ? cut.To("Pad", {paddings}) : cut.To("PadV2", {paddings, value.Scalar()});
  };
  return PadOrCut(node, x, amounts, node.List("axes", 3), pad).WithRank(x.rank);
}

// SpaceToDepth and DepthToSpace are each a transpose between two reshapes.
Sym MoveBlocks(bool to_space, const SourceNode& node) {
  Builder& b = node.b;
  const Syms sizes = b.Ops("Unpack", {node[0].Sizes()}, {{"num", int64_t{4}}});
  const auto [n, c, h, w] = std::array{sizes[0], sizes[1], sizes[2], sizes[3]};
  const Sym k = b.Int(node.Required("blocksize").i());
  const auto move = [&](const Syms& split, const Shape& order, const Syms& joined) {
    return node[0]
        .Reshaped(b.Op("Pack", split))
        .Transposed(order)
        .Reshaped(b.Op("Pack", joined))
        .WithRank(4);
  };
  if (!to_space)
    return move({n, c, h / k, k, w / k, k}, {0, 3, 5, 1, 2, 4}, {n, c * k * k, h / k, w / k});
  const Sym depth = c / (k * k);
  const Syms joined = {n, depth, h * k, w * k};
  return node.String("mode", "DCR") == "DCR"
             ? move({n, k, k, depth, h, w}, {0, 3, 4, 1, 5, 2}, joined)
             : move({n, depth, k, k, h, w}, {0, 1, 4, 2, 5, 3}, joined);
}

// Returns each element's column less its row.
Sym Diagonals(const Sym& x) {
  Builder& b = *x.builder;
  return b.Count(x.Dim(-1)) - b.Count(x.Dim(-2)).Expanded(1);
}

Sym Triangle(const SourceNode& node) {
  const Sym k = node.Optional(1) ? node[1].Scalar() : node.b.Int(0);
  const Sym is_kept =
      Diagonals(node[0]).To(node.Int("upper", 1) != 0 ? "GreaterEqual" : "LessEqual", {k});
  return Select(is_kept, node[0], node[0].To("ZerosLike")).WithRank(node[0].rank);
}

Sym EyeLike(const SourceNode& node) {
  return Diagonals(node[0])
      .To("Equal", {node.b.Int(node.Int("k", 0))})
      .As(node.Type("dtype", node[0].type()).dtype);
}

// TensorFlow's Range refuses to count the wrong way, where ONNX's gives an empty result.
Sym Range(const SourceNode& node) {
  const Sym start = node[0].Scalar();
  const Sym limit = node[1].Scalar();
  const Sym delta = node[2].Scalar();
  const Sym end = Select(delta.To("Greater", {delta.Like(0)}), limit.To("Maximum", {start}),
                         limit.To("Minimum", {start}));
  return start.To("Range", {end, delta}).WithRank(1);
}

Sym CenterCropPad(const SourceNode& node) {
  const Sym x = node[0];
  const Sym axes = node.Plan("_AxesOrAll", x, {node.b.Ints(node.Ints("axes"))})[0];
  const Sym added = node[1].As(DType::kInt64) - node.Apply("Gather", {x.Sizes(), axes})[0];
  return PadOrCut(node, x, node.b.Concat({added / 2, added - added / 2}), axes,
                  [](const Sym& cut, const Sym& paddings) { return cut.To("Pad", {paddings}); })
      .WithRank(x.rank);
}

}  // namespace

int Length(const Sym& vector) {
  const Shape sizes = vector.KnownSizes().value_or(Shape());
  return sizes.size() == 1 && std::cmp_less_equal(sizes[0], kMaxRank) ? static_cast<int>(sizes[0])
                                                                      : -1;
}

Sym PadOrCut(const SourceNode& node, const Sym& x, const Sym& amounts, const Sym& axes,
             const std::function<Sym(const Sym& x, const Sym& paddings)>& pad) {
  const Shape known = amounts.Integers().value_or(Shape{-1});
  if (!axes && std::ranges::none_of(known, [](int64_t amount) { return amount < 0; }))
    return pad(x, amounts.Reshaped(node.b.Ints({2, -1})).Transposed({1, 0}));
  const Syms plan = node.Plan("_PadAmounts", x, {amounts, axes ? axes : node.b.Ints({})});
  return pad(x.To("Slice", {plan[1], plan[2]}), plan[0].Reshaped(node.b.Ints({-1, 2})));
}

Sym Fitted(const SourceNode& node, const Sym& x, const Sym& axis, const Sym& length,
           const Sym& filler) {
  Builder& b = node.b;
  const Sym added = length - node.Apply("Gather", {x.Sizes(), axis})[0];
  const auto pad = [&](const Sym& cut, const Sym& paddings) {
    return filler ? cut.To("PadV2", {paddings, filler}) : cut.To("Pad", {paddings});
  };
  return PadOrCut(node, x, b.Op("Pack", {b.Int(0), added}), b.Op("Pack", {axis}), pad)
      .WithRank(x.rank);
}

void AddShapeOps(OpTable& table) {
  table.Add("CenterCropPad", OpKind::kMovesElements, CenterCropPad);
  table.Add({"Concat", 4}, OpKind::kMovesElements, [](const SourceNode& node) {
    return node.b.Concat(node.inputs, node.Required("axis").i());
  });
  table.Add("Constant", Constant);
  table.Add("ConstantOfShape", ConstantOfShape);
  table.Add("DepthToSpace", OpKind::kMovesElements, std::bind_front(MoveBlocks, true));
  table.Add("Expand", OpKind::kMovesElements, [](const SourceNode& node) {
    return node[0].To("BroadcastTo", {node[0].Sizes().To("BroadcastArgs", {node[1]})});
  });
  table.Add("EyeLike", OpKind::kNeedsDType, EyeLike);
  table.Add("Flatten", OpKind::kMovesElements, [](const SourceNode& node) {
    return node[0]
        .Reshaped(node.Plan("_FlatSizes", node[0], {node.b.Int(node.Int("axis", 1))})[0])
        .WithRank(2);
  });
  table.Add("Identity", OpKind::kNeedsDType, [](const SourceNode& node) { return node[0]; });
  table.AddMany({"Split", 2}, OpKind::kMovesElements, Split);
  table.Add({"Pad", 2}, OpKind::kMovesElements, Pad);
  table.Add("Range", Range);
  table.Add({"Reshape", 5}, OpKind::kMovesElements, Reshape);
  table.Add("Shape", OpKind::kNeedsDType, ShapeOf);
  table.Add("Size", OpKind::kNeedsDType, [](const SourceNode& node) {
    return node[0].To("Size", {}, {{"out_type", DType::kInt64}}).WithRank(0);
  });
  table.Add("Slice", OpKind::kMovesElements, Slice);
  table.Add("SpaceToDepth", OpKind::kMovesElements, std::bind_front(MoveBlocks, false));
  table.Add("Squeeze", OpKind::kMovesElements, Squeeze);
  table.Add({"Tile", 6}, OpKind::kMovesElements, [](const SourceNode& node) {
    return node[0].To("Tile", {node[1]}).WithRank(node[0].rank);
  });
  table.Add("Transpose", OpKind::kMovesElements, Transpose);
  table.Add("Trilu", OpKind::kMovesElements, Triangle);
  table.Add("Unsqueeze", OpKind::kMovesElements, Unsqueeze);
}

}  // namespace graphtap::onnx
