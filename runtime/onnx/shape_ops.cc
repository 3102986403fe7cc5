// Ops that make tensors, or move their elements in blocks.

#include "base/status.h"
#include "runtime/onnx/source_node.h"
#include "runtime/onnx/tensors.h"

namespace graphtap::onnx {
namespace {

template <typename T>
Sym Listed(Builder& b, const auto& values) {
  Tensor tensor = *Tensor::Allocate(kDTypeOf<T>, {values.size()});
  std::ranges::copy(values, tensor.mutable_values<T>().begin());
  return b.Const(tensor);
}

Sym Constant(const Call& call) {
  Builder& b = call.b;
  const std::string kind = call.attributes.size() == 1 ? call.attributes.begin()->first : "value";
  const proto::onnx::Attribute& value = call.Required(kind);
  if (kind == "value") return call.surroundings.ReadTensor(value.t());
  if (kind == "sparse_value") return call.surroundings.ReadTensor(value.sparse_tensor());
  if (kind == "value_float") return b.Const(Tensor::Scalar(value.f()));
  if (kind == "value_int") return b.Int(value.i());
  if (kind == "value_string") return b.Const(Tensor::Scalar(value.s()));
  if (kind == "value_floats") return Listed<float>(b, value.floats());
  if (kind == "value_ints") return Listed<int64_t>(b, value.ints());
  return kind == "value_strings" ? Listed<std::string>(b, value.strings()) : call.Refuse(kind);
}

Sym ConstantOfShape(const Call& call) {
  const Sym value = call.Find("value") != nullptr
                        ? call.surroundings.ReadTensor(call.Find("value")->t()).Scalar()
                        : call.b.Const(Tensor::Scalar(0.0F));
  return call[0].To("Fill", {value}).WithRank(Length(call[0]));
}

Sym ShapeOf(const Call& call) {
  const Sym sizes = call[0].Sizes();
  if (call.attributes.empty()) return sizes;
  return sizes.To("StridedSlice", {call.b.Ints({call.Int("start", 0)}),
                                   call.b.Ints({call.Int("end", kMaxRank)}), call.b.Ints({1})});
}

Sym Reshape(const Call& call) {
  const bool is_plain = call.Int("allowzero", 0) != 0 ||
                        std::ranges::count(call[1].Integers().value_or(Shape{0}), 0) == 0;
  return call[0]
      .Reshaped(is_plain ? call[1] : call.Plan("_SizesForZeros", call[0], {call[1]})[0])
      .WithRank(Length(call[1]));
}

Sym Unsqueeze(const Call& call) {
  const Sym x = call[0];
  const Sym axes = call.List("axes", 1);
  const int added = Length(axes);
  const Sym result = added == 1 ? x.To("ExpandDims", {axes})
                                : x.Reshaped(call.Plan("_UnsqueezedSizes", x, {axes})[0]);
  return result.WithRank(x.rank < 0 || added < 0 ? -1 : x.rank + added);
}

Sym Squeeze(const Call& call) {
  const Sym x = call[0];
  const Sym axes = call.List("axes", 1);
  if (!axes) return x.To("Squeeze");
  const std::optional<Shape> known = axes.Integers();
  if (!known) {
    return x.Reshaped(call.Plan("_SqueezedSizes", x, {axes})[0])
        .WithRank(Length(axes) > 0 ? x.rank - Length(axes) : -1);
  }
  return x.To("Squeeze", {}, {{"squeeze_dims", std::vector(known->begin(), known->end())}})
      .WithRank(known->empty() ? -1 : x.rank - static_cast<int>(known->size()));
}

Sym Transpose(const Call& call) {
  if (call.Find("perm") != nullptr) return call[0].Transposed(call.Ints("perm"));
  const Sym axes = call.Plan("_AxesOrAll", call[0], {call.b.Ints({})})[0];
  return call[0].To("Transpose", {axes.To("ReverseV2", {call.b.Ints({0})})}).WithRank(call[0].rank);
}

Sym Slice(const Call& call) {
  Syms settings = {call.List("starts", 1), call.List("ends", 2), call.List("axes", 3),
                   call.List("steps", 4)};
  for (Sym& optional : std::span(settings).subspan(2))
    optional = optional ? optional : call.b.Ints({});
  Syms bounds = call.Plan("_SliceBounds", call[0], settings);
  bounds.resize(3);
  return call[0].To("StridedSlice", bounds).WithRank(call[0].rank);
}

Syms Split(const Call& call) {
  const int64_t axis = call.Int("axis", 0);
  Sym sizes = call.List("split", 1);
  const int64_t count = sizes && Length(sizes) > 0
                            ? Length(sizes)
                            : call.Int("num_outputs", static_cast<int64_t>(call.output_count));
  if (!sizes) sizes = call.Plan("_SplitSizes", call[0], {call.b.Int(axis), call.b.Int(count)})[0];
  Syms parts = call.b.Ops("SplitV", {call[0], sizes, call.b.Int(axis).As(DType::kInt32)},
                          {{"num_split", count}});
  for (Sym& part : parts) part = part.WithRank(call[0].rank);
  return parts;
}

Sym Pad(const Call& call) {
  const Sym x = call[0];
  const std::string mode = call.String("mode", "constant");
  const Sym amounts = call.List("pads", 1);
  Sym value = call.Optional(2);
  if (call.Find("value") != nullptr) value = x.Like(call.Float("value", 0));
  const auto pad = [&](const Sym& cut, const Sym& paddings) {
    if (mode != "constant") return cut.To("_RepeatPad", {paddings}, {{"mode", mode}});
    const bool is_zero = !value || value.Number() == 0 || value.KnownSizes() == Shape{0};
    return is_zero ? cut.To("Pad", {paddings}) : cut.To("PadV2", {paddings, value.Scalar()});
  };
  return PadOrCut(call, x, amounts, call.List("axes", 3), pad).WithRank(x.rank);
}

// Both are a transpose between two reshapes.
Sym MoveBlocks(bool to_space, const Call& call) {
  Builder& b = call.b;
  const Syms sizes = b.Ops("Unpack", {call[0].Sizes()}, {{"num", int64_t{4}}});
  const auto [n, c, h, w] = std::array{sizes[0], sizes[1], sizes[2], sizes[3]};
  const Sym k = b.Int(call.Required("blocksize").i());
  const auto move = [&](const Syms& split, const Shape& order, const Syms& joined) {
    return call[0]
        .Reshaped(b.Op("Pack", split))
        .Transposed(order)
        .Reshaped(b.Op("Pack", joined))
        .WithRank(4);
  };
  if (!to_space)
    return move({n, c, h / k, k, w / k, k}, {0, 3, 5, 1, 2, 4}, {n, c * k * k, h / k, w / k});
  const Sym depth = c / (k * k);
  const Syms joined = {n, depth, h * k, w * k};
  return call.String("mode", "DCR") == "DCR"
             ? move({n, k, k, depth, h, w}, {0, 3, 4, 1, 5, 2}, joined)
             : move({n, depth, k, k, h, w}, {0, 1, 4, 2, 5, 3}, joined);
}

// Each element's column less its row.
Sym Diagonals(const Sym& x) {
  Builder& b = *x.builder;
  const auto count = [&](int64_t axis) { return b.Op("Range", {b.Int(0), x.Dim(axis), b.Int(1)}); };
  return count(-1) - count(-2).To("ExpandDims", {b.Int(1)});
}

Sym Triangle(const Call& call) {
  const Sym k = call.Optional(1) ? call[1].Scalar() : call.b.Int(0);
  const Sym is_kept =
      Diagonals(call[0]).To(call.Int("upper", 1) != 0 ? "GreaterEqual" : "LessEqual", {k});
  return Select(is_kept, call[0], call[0].To("ZerosLike")).WithRank(call[0].rank);
}

Sym EyeLike(const Call& call) {
  return Diagonals(call[0])
      .To("Equal", {call.b.Int(call.Int("k", 0))})
      .As(ReadDType(call.Int("dtype", 0)).value_or(call[0].dtype));
}

// TensorFlow's refuses to count the wrong way, where ONNX's gives nothing.
Sym Range(const Call& call) {
  const Sym start = call[0].Scalar();
  const Sym limit = call[1].Scalar();
  const Sym delta = call[2].Scalar();
  const Sym end = Select(delta.To("Greater", {delta.Like(0)}), limit.To("Maximum", {start}),
                         limit.To("Minimum", {start}));
  return start.To("Range", {end, delta}).WithRank(1);
}

Syms Dropout(const Call& call) {
  if (call.Optional(2) && call[2].Number() != 0 && call.Optional(1).Number() != 0)
    return {call.Refuse("dropout for training")};
  if (call.output_count == 1) return {call[0]};
  const Sym one = call.opset < 10 ? call[0].Like(1) : call.b.Const(Tensor::Scalar(true));
  return {call[0], call[0].Sizes().To("Fill", {one})};
}

}  // namespace

int Length(const Sym& vector) {
  const Shape sizes = vector.KnownSizes().value_or(Shape());
  return sizes.size() == 1 && std::cmp_less_equal(sizes[0], kMaxRank) ? static_cast<int>(sizes[0])
                                                                      : -1;
}

Sym PadOrCut(const Call& call, const Sym& x, const Sym& amounts, const Sym& axes,
             const std::function<Sym(const Sym& x, const Sym& paddings)>& pad) {
  const Shape known = amounts.Integers().value_or(Shape{-1});
  if (!axes && std::ranges::none_of(known, [](int64_t amount) { return amount < 0; }))
    return pad(x, amounts.Reshaped(call.b.Ints({2, -1})).Transposed({1, 0}));
  const Syms plan = call.Plan("_PadAmounts", x, {amounts, axes ? axes : call.b.Ints({})});
  return pad(x.To("Slice", {plan[1], plan[2]}), plan[0].Reshaped(call.b.Ints({-1, 2})));
}

void AddShapeOps(OpTable& table) {
  table.Add("Concat",
            [](const Call& call) { return call.b.Concat(call.inputs, call.Required("axis").i()); });
  table.Add("Constant", Constant);
  table.Add("ConstantOfShape", ConstantOfShape);
  table.Add("DepthToSpace", std::bind_front(MoveBlocks, true));
  table.AddMany("Dropout", Dropout);
  table.Add("Expand", [](const Call& call) {
    return call[0].To("BroadcastTo", {call[0].Sizes().To("BroadcastArgs", {call[1]})});
  });
  table.Add("EyeLike", EyeLike);
  table.Add("Flatten", [](const Call& call) {
    return call[0]
        .Reshaped(call.Plan("_FlatSizes", call[0], {call.b.Int(call.Int("axis", 1))})[0])
        .WithRank(2);
  });
  table.Add("Identity", [](const Call& call) { return call[0]; });
  table.AddMany("Split", Split);
  table.Add("Pad", Pad);
  table.Add("Range", Range);
  table.Add("Reshape", Reshape);
  table.Add("Shape", ShapeOf);
  table.Add("Size", [](const Call& call) {
    return call[0].To("Size", {}, {{"out_type", DType::kInt64}}).WithRank(0);
  });
  table.Add("Slice", Slice);
  table.Add("SpaceToDepth", std::bind_front(MoveBlocks, false));
  table.Add("Squeeze", Squeeze);
  table.Add("Tile",
            [](const Call& call) { return call[0].To("Tile", {call[1]}).WithRank(call[0].rank); });
  table.Add("Transpose", Transpose);
  table.Add("Trilu", Triangle);
  table.Add("Unsqueeze", Unsqueeze);
}

}  // namespace graphtap::onnx
