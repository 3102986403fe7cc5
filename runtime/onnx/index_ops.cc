// Ops that take or give indices. In ONNX a negative one counts from the end.

#include "runtime/onnx/source_node.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

Sym FromStart(const Sym& indices, const std::function<Sym()>& length) {
  const Shape known = indices.Integers().value_or(Shape{-1});
  if (std::ranges::none_of(known, [](int64_t index) { return index < 0; })) return indices;
  const Sym wide = indices.As(DType::kInt64);
  return Select(wide.To("Less", {wide.Like(0)}), wide + length(), wide);
}

Sym Gather(const Call& call) {
  const Sym x = call[0];
  const int64_t axis = call.Int("axis", 0);
  return x.To("GatherV2", {FromStart(call[1], [&] { return x.Dim(axis); }), call.b.Int(axis)})
      .WithRank(x.rank < 0 || call[1].rank < 0 ? -1 : x.rank + call[1].rank - 1);
}

// The data as rows, and which of them the indices mean.
std::pair<Sym, Sym> AsRows(bool by_element, const Call& call) {
  const Syms plan = call.Plan(
      by_element ? "_ElementRows" : "_TupleRows", call[0],
      {call[1].As(DType::kInt64), call.b.Int(call.Int(by_element ? "axis" : "batch_dims", 0))});
  return {call[0].Reshaped(plan[0]), plan[1]};
}

Sym GatherRows(bool by_element, const Call& call) {
  const auto [rows, picks] = AsRows(by_element, call);
  return rows.To("GatherV2", {picks, call.b.Int(0)});
}

Sym ScatterRows(bool by_element, const Call& call) {
  static const std::map<std::string, std::string> kOps = {
      {"none", "Update"}, {"add", "Add"}, {"max", "Max"}, {"min", "Min"}};
  const auto [rows, picks] = AsRows(by_element, call);
  const std::string reduction = call.String("reduction", "none");
  if (reduction != "mul" && !kOps.contains(reduction))
    return call.Refuse("the reduction " + reduction);
  const Sym result = reduction == "mul"
                         ? rows * call[2].To("UnsortedSegmentProd", {picks, rows.Dim(0)})
                         : rows.To("TensorScatter" + kOps.at(reduction),
                                   {picks.To("ExpandDims", {call.b.Int(-1)}), call[2]});
  return result.Reshaped(call[0].Sizes()).WithRank(call[0].rank);
}

Sym OneHot(const Call& call) {
  const Sym depth = call[1].Scalar().As(DType::kInt64);
  const Syms values = call.b.Ops("Unpack", {call[2]}, {{"num", int64_t{2}}});
  return FromStart(call[0].As(DType::kInt64), [&] { return depth; })
      .To("OneHot", {depth.As(DType::kInt32), values[1], values[0]},
          {{"axis", call.Int("axis", -1) < -1 && call[0].rank >= 0
                        ? call.Int("axis", -1) + call[0].rank + 1
                        : call.Int("axis", -1)}});
}

Syms TopK(const Call& call) {
  const Sym k = call.Find("k") != nullptr ? call.b.Int(call.Int("k", 0)) : call[1].Scalar();
  const auto turn = [&](const Sym& x) {
    if (call.Int("largest", 1) != 0) return x;
    return x.To(IsOneOf(kIntegerTypes, x.dtype) ? "Invert" : "Neg");
  };
  return call.OnLastAxis(call[0], call.Int("axis", -1), [&](const Sym& x) {
    const Syms found = call.b.Ops("TopKV2", {turn(x), k}, {{"index_type", DType::kInt64}});
    return Syms{turn(found[0]), found[1]};
  });
}

Sym Compress(const Call& call) {
  const Sym flat = call.b.Ints({-1});
  const Sym x = call.Find("axis") != nullptr ? call[0] : call[0].Reshaped(flat);
  return x.To("GatherV2", {call[1].To("Where").Reshaped(flat), call.b.Int(call.Int("axis", 0))});
}

}  // namespace

void AddIndexOps(OpTable& table) {
  table.Add("Compress", Compress);
  table.Add("Gather", Gather);
  table.Add("GatherElements", std::bind_front(GatherRows, true));
  table.Add("GatherND", std::bind_front(GatherRows, false));
  table.Add("NonZero", [](const Call& call) { return call[0].To("Where").Transposed({1, 0}); });
  table.Add("OneHot", OneHot);
  table.Add("ReverseSequence", [](const Call& call) {
    return call[0].To(
        "ReverseSequence", {call[1]},
        {{"seq_dim", call.Int("time_axis", 0)}, {"batch_dim", call.Int("batch_axis", 1)}});
  });
  table.Add("Scatter", std::bind_front(ScatterRows, true));
  table.Add("ScatterElements", std::bind_front(ScatterRows, true));
  table.Add("ScatterND", std::bind_front(ScatterRows, false));
  table.AddMany("TopK", TopK);
}

}  // namespace graphtap::onnx
