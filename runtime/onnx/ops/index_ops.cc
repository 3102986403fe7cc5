// Ops that take or give indices. In ONNX a negative one counts from the end.

#include "runtime/onnx/ops/families.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

// The op that counts from the start also checks the indices, so its error quotes them as given.
Sym Gather(const SourceNode& node) {
  const Sym x = node[0];
  const int64_t axis = node.Int("axis", 0);
  const Shape known = node[1].Integers().value_or(Shape{-1});
  if (std::ranges::none_of(known, [](int64_t index) { return index < 0; }))
    return x.Gathered(node[1], axis);
  return x.Gathered(node[1].To("_FromStart", {x.Dim(axis)}).WithRank(node[1].rank), axis);
}

// Returns the data as rows, and which of them the indices mean.
std::pair<Sym, Sym> AsRows(bool by_element, const SourceNode& node) {
  const Syms plan = node.Plan(
      by_element ? "_ElementRows" : "_TupleRows", node[0],
      {node[1].As(DType::kInt64), node.b.Int(node.Int(by_element ? "axis" : "batch_dims", 0))});
  return {node[0].Reshaped(plan[0]), plan[1]};
}

Sym GatherRows(bool by_element, const SourceNode& node) {
  const auto [rows, picks] = AsRows(by_element, node);
  return rows.To("GatherV2", {picks, node.b.Int(0)});
}

Sym ScatterRows(bool by_element, const SourceNode& node) {
  static const std::map<std::string, std::string> kOps = {
      {"none", "Update"}, {"add", "Add"}, {"max", "Max"}, {"min", "Min"}};
  const auto [rows, picks] = AsRows(by_element, node);
  const std::string reduction = node.String("reduction", "none");
  if (reduction != "mul" && !kOps.contains(reduction))
    return node.Refuse("the reduction " + reduction);
  const Sym result = reduction == "mul"
                         ? rows * node[2].To("UnsortedSegmentProd", {picks, rows.Dim(0)})
                         : rows.To("TensorScatter" + kOps.at(reduction),
                                   {picks.To("ExpandDims", {node.b.Int(-1)}), node[2]});
  return result.Reshaped(node[0].Sizes()).WithRank(node[0].rank);
}

Sym OneHot(const SourceNode& node) {
  const Sym depth = node[1].Scalar().As(DType::kInt64);
  const Syms values = node.b.Ops("Unpack", {node[2]}, {{"num", int64_t{2}}});
  const Sym indices = node[0].As(DType::kInt64);
  return Select(indices.To("Less", {indices.Like(0)}), indices + depth, indices)
      .To("OneHot", {depth.As(DType::kInt32), values[1], values[0]},
          {{"axis", node.Int("axis", -1) < -1 && node[0].rank >= 0
                        ? node.Int("axis", -1) + node[0].rank + 1
                        : node.Int("axis", -1)}});
}

Syms TopK(const SourceNode& node) {
  const Sym k = node.Find("k") != nullptr ? node.b.Int(node.Int("k", 0)) : node[1].Scalar();
  const auto turn = [&](const Sym& x) {
    if (node.Int("largest", 1) != 0) return x;
    return x.To(IsOneOf(kIntegerTypes, x.dtype) ? "Invert" : "Neg");
  };
  return node.OnLastAxis(node[0], node.Int("axis", -1), [&](const Sym& x) {
    const Syms found = node.b.Ops("TopKV2", {turn(x), k}, {{"index_type", DType::kInt64}});
    return Syms{turn(found[0]), found[1]};
  });
}

Sym Compress(const SourceNode& node) {
  const Sym flat = node.b.Ints({-1});
  const Sym x = node.Find("axis") != nullptr ? node[0] : node[0].Reshaped(flat);
  return x.To("GatherV2", {node[1].To("Where").Reshaped(flat), node.b.Int(node.Int("axis", 0))});
}

Syms Unique(const SourceNode& node) {
  const bool has_axis = node.Find("axis") != nullptr;
  const Sym x = has_axis ? node[0] : node[0].Flat();
  const int64_t axis = node.Int("axis", 0);
  const Syms found =
      node.b.Ops("_Unique", {x}, {{"axis", axis}, {"sorted", node.Int("sorted", 1) != 0}});
  return {x.Gathered(found[0].WithRank(1), axis), found[0], found[1], found[2]};
}

Sym TensorScatter(const SourceNode& node) {
  const Sym starts =
      node.Optional(2) ? node[2] : node.b.Op("Pack", {node[0].Dim(0)}).To("Fill", {node.b.Int(0)});
  const bool wraps = node.String("mode", "linear") == "circular";
  return node[0]
      .To("_WriteAt", {node[1], starts}, {{"axis", node.Int("axis", -2)}, {"wraps", wraps}})
      .WithRank(node[0].rank);
}

}  // namespace

void AddIndexOps(OpTable& table) {
  table.Add("Compress", OpKind::kMovesElements, Compress);
  table.Add("Gather", OpKind::kMovesElements, Gather);
  table.Add("GatherElements", OpKind::kMovesElements, std::bind_front(GatherRows, true));
  table.Add("GatherND", OpKind::kMovesElements, std::bind_front(GatherRows, false));
  table.Add("NonZero",
            [](const SourceNode& node) { return node[0].To("Where").Transposed({1, 0}); });
  table.Add("OneHot", OpKind::kNeedsDType, OneHot);
  table.Add("ReverseSequence", OpKind::kMovesElements, [](const SourceNode& node) {
    return node[0].To(
        "ReverseSequence", {node[1]},
        {{"seq_dim", node.Int("time_axis", 0)}, {"batch_dim", node.Int("batch_axis", 1)}});
  });
  table.Add("Scatter", std::bind_front(ScatterRows, true));
  table.Add("ScatterElements", std::bind_front(ScatterRows, true));
  table.Add("ScatterND", std::bind_front(ScatterRows, false));
  table.Add("TensorScatter", OpKind::kMovesElements, TensorScatter);
  table.AddMany("TopK", TopK);
  table.AddMany("Unique", OpKind::kNeedsDType, Unique);
}

}  // namespace graphtap::onnx
