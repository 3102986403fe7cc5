// The ops that ONNX Runtime's optimizer fuses out of several. They are taken apart again here, and
// our own passes fuse what they can.

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

Sym PlusOptional(const Sym& x, const Sym& term) { return term ? x + term : x; }

Sym GeluOf(const SourceNode& node, const Sym& x, const std::string& approximation) {
  return node.Apply("Gelu", {x}, {{"approximate", approximation}})[0];
}

Sym Normalized(const SourceNode& node, const Sym& x, const Sym& scale, const Sym& offset) {
  return node.Apply("LayerNormalization", {x, scale, offset},
                    {{"epsilon", node.Float("epsilon", 1e-12)}})[0];
}

Syms SkipLayerNormalization(bool is_simplified, const SourceNode& node) {
  const Sym sum = PlusOptional(node[0], node.Optional(is_simplified ? 3 : 4)) + node[1];
  const SourceNode::Settings settings = {{"epsilon", node.Float("epsilon", 1e-12)}};
  if (is_simplified) {
    const Syms made = node.Apply("RMSNormalization", {sum, node[2]}, settings, 2);
    return {made[0], made[1].To("ZerosLike"), made[1], sum};
  }
  Syms made = node.Apply("LayerNormalization", {sum, node[2], node.Optional(3)}, settings, 3);
  made.push_back(sum);
  return made;
}

// `read` gives the rows of input `index` that `ids` pick, or all of it if `ids` is null.
Syms EmbedAndNormalize(const SourceNode& node, const Sym& positions,
                       const std::function<Sym(size_t index, const Sym& ids)>& read) {
  const Sym ids = node[0];
  Sym sum = read(2, ids) + read(3, positions ? positions : node.b.Count(ids.Dim(1)));
  if (node.Optional(1)) sum = sum + read(4, node[1]);
  const Sym mask = node.Optional(7) ? node[7] : ids.To("ZerosLike");
  return {Normalized(node, sum.WithRank(3), read(5, {}), read(6, {})),
          mask.Reduced("Sum", 1).WithRank(1), sum};
}

Syms EmbedLayerNormalization(const SourceNode& node) {
  return EmbedAndNormalize(node, node.Optional(8), [&](size_t index, const Sym& ids) {
    return ids ? node[index].Gathered(ids, 0) : node[index];
  });
}

Syms QEmbedLayerNormalization(const SourceNode& node) {
  return EmbedAndNormalize(node, {}, [&](size_t index, const Sym& ids) {
    const Sym levels = ids ? node[index].Gathered(ids, 0) : node[index];
    return node.Apply("DequantizeLinear",
                      {levels, node[index + 6].Scalar(), node[index + 11].Scalar()})[0];
  });
}

Sym FusedMatMul(const SourceNode& node) {
  Syms operands = {node[0], node[1]};
  for (size_t k = 0; k < 2; ++k) {
    Sym& x = operands[k];
    if (node.Int(k == 0 ? "transBatchA" : "transBatchB", 0) == 0) continue;
    // The first axis goes after the others of the batch.
    const Sym axes = node.Plan("_AxesOrAll", x, {node.b.Ints({})})[0];
    const Syms parts = node.Apply("Split", {axes, node.b.Ints({1, -1, 1})}, {}, 3);
    x = x.To("Transpose", {node.b.Concat({parts[1], parts[0], parts[2]})}).WithRank(x.rank);
  }
  const bool has_vector = operands[0].rank == 1 || operands[1].rank == 1;
  for (size_t k = 0; has_vector && k < 2; ++k) {
    Sym& x = operands[k];
    if (x.rank != 1 && node.Int(k == 0 ? "transA" : "transB", 0) != 0)
      x = x.To("Transpose", {node.Plan("_SwapWithLast", x, {node.b.Int(-2)})[0]}).WithRank(x.rank);
  }
  const Sym product =
      has_vector
          ? node.Apply("MatMul", operands)[0]
          : node.b
                .Op("BatchMatMulV2", operands,
                    {{"adj_x", node.Int("transA", 0) != 0}, {"adj_y", node.Int("transB", 0) != 0}})
                .WithRank(std::min(node[0].rank, node[1].rank) < 0
                              ? -1
                              : std::max(node[0].rank, node[1].rank));
  return node.Float("alpha", 1) == 1 ? product : product * node.Float("alpha", 1);
}

Sym FusedGemm(const SourceNode& node) {
  return Activated(
      node, node.String("activation", ""), node.Forward("Gemm", node.inputs)[0], [&](int which) {
        const auto* given = node.Find(which == 0 ? "activation_alpha" : "activation_beta");
        if (given == nullptr && which == 1) given = node.Find("activation_gamma");
        return given != nullptr ? std::optional(given->f()) : std::nullopt;
      });
}

Sym FusedConv(const SourceNode& node) {
  Sym sum =
      PlusOptional(node.Forward("Conv", {node[0], node[1], node.Optional(2)})[0], node.Optional(3));
  if (node.Find("activation") == nullptr) return sum;
  return Activated(node, node.String("activation", ""), sum, [&](int which) {
    const auto* const given = node.Find("activation_params");
    return given != nullptr && which < given->floats_size() ? std::optional(given->floats(which))
                                                            : std::nullopt;
  });
}

Sym PairwiseDistances(const SourceNode& node) {
  const std::string metric = node.String("metric", "sqeuclidean");
  if (metric != "sqeuclidean" && metric != "euclidean") return node.Refuse("the metric " + metric);
  const auto lengths = [](const Sym& x) { return x.To("Square").Reduced("Sum", 1); };
  // In floats, the difference of these large terms would lose its digits.
  const Sym x = node[0].As(DType::kDouble);
  const Sym y = node[1].As(DType::kDouble);
  const Sym squares =
      (lengths(x).Expanded(1) + lengths(y) - x.To("MatMul", {y}, {{"transpose_b", true}}) * 2)
          .To("Relu");
  return (metric == "euclidean" ? squares.To("Sqrt") : squares).As(node[0].dtype).WithRank(2);
}

}  // namespace

void AddFusedOps(OpTable& table) {
  table.Add("BiasAdd", [](const SourceNode& node) { return node[0] + node[1] + node[2]; });
  table.Add("BiasGelu",
            [](const SourceNode& node) { return GeluOf(node, node[0] + node[1], "none"); });
  table.Add("BiasSplitGelu", [](const SourceNode& node) {
    const Syms halves = node.Apply("Split", {node[0] + node[1]}, {{"axis", int64_t{-1}}}, 2);
    return halves[0] * GeluOf(node, halves[1], "none");
  });
  table.Add("CDist", PairwiseDistances);
  table.AddMany("EmbedLayerNormalization", EmbedLayerNormalization);
  table.Add("FastGelu", [](const SourceNode& node) {
    return GeluOf(node, PlusOptional(node[0], node.Optional(1)), "tanh");
  });
  table.Add("FusedConv", FusedConv);
  table.Add("FusedGemm", FusedGemm);
  table.Add("FusedMatMul", FusedMatMul);
  table.Add("Gelu", [](const SourceNode& node) { return GeluOf(node, node[0], "none"); });
  table.AddMany("QEmbedLayerNormalization", QEmbedLayerNormalization);
  table.Add("QuickGelu", [](const SourceNode& node) {
    return node.Apply("Swish", {node[0]}, {{"alpha", node.Float("alpha", 1.702)}})[0];
  });
  table.AddMany("SkipLayerNormalization", std::bind_front(SkipLayerNormalization, false));
  table.AddMany("SkipSimplifiedLayerNormalization", std::bind_front(SkipLayerNormalization, true));
  table.Add("TransposeMatMul", FusedMatMul);
}

}  // namespace graphtap::onnx
