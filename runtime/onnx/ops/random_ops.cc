// Ops that draw random numbers. ONNX does not say which numbers a seed gives.

#include <bit>

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

// TensorFlow's ops take two seeds of zero to mean that there is none.
Attrs Seeded(const SourceNode& node, Attrs attrs) {
  if (const auto* const seed = node.Find("seed")) {
    attrs["seed"] = seed->has_i() ? seed->i() : int64_t{std::bit_cast<int32_t>(seed->f())};
    attrs["seed2"] = int64_t{1};
  }
  return attrs;
}

Sym Uniform(const SourceNode& node, const Sym& sizes, DType dtype) {
  return sizes.To("RandomUniform", {}, Seeded(node, {{"dtype", dtype}}));
}

Sym DrawNumbers(bool is_normal, bool is_like, const SourceNode& node) {
  const Sym sizes = is_like ? node[0].Sizes() : node.b.Ints(node.Ints("shape"));
  const DType dtype = node.Type("dtype", {.dtype = is_like ? node[0].dtype : DType::kFloat}).dtype;
  const float low = node.Float("low", 0);
  const Sym drawn = is_normal
                        ? sizes.To("RandomStandardNormal", {}, Seeded(node, {{"dtype", dtype}})) *
                                  node.Float("scale", 1) +
                              node.Float("mean", 0)
                        : Uniform(node, sizes, dtype) * (node.Float("high", 1) - low) + low;
  return drawn.WithRank(is_like ? node[0].rank : Length(sizes));
}

Sym Bernoulli(const SourceNode& node) {
  return Uniform(node, node[0].Sizes(), DType::kDouble)
      .To("Less", {node[0].As(DType::kDouble)})
      .As(node.Type("dtype", node[0].type()).dtype)
      .WithRank(node[0].rank);
}

Sym Multinomial(const SourceNode& node) {
  const DType dtype = node.Type("dtype", {.dtype = DType::kInt32}).dtype;
  return node[0]
      .To("Multinomial", {node.b.Int(node.Int("sample_size", 1)).As(DType::kInt32)},
          Seeded(node, {{"output_dtype", dtype}}))
      .WithRank(2);
}

Syms Dropout(const SourceNode& node) {
  const Sym x = node[0];
  if (node.Optional(2) && node[2].Number() != 0 && node.Optional(1).Number() != 0) {
    const Sym given =
        node.Optional(1) ? node[1].As(DType::kDouble) : node.b.Const(Tensor::Scalar(0.5));
    const Sym ratio = given * node[2].As(DType::kDouble);
    const Sym is_kept = Uniform(node, x.Sizes(), DType::kDouble).To("GreaterEqual", {ratio});
    return {Select(is_kept, x / (ratio.Like(1) - ratio).As(x.dtype), x.Like(0)).WithRank(x.rank),
            is_kept};
  }
  if (node.output_count == 1) return {x};
  const Sym one = node.opset < 10 ? x.Like(1) : node.b.Const(Tensor::Scalar(true));
  return {x, x.Sizes().To("Fill", {one})};
}

}  // namespace

void AddRandomOps(OpTable& table) {
  table.Add("Bernoulli", OpKind::kNeedsDType, Bernoulli);
  table.AddMany("Dropout", OpKind::kMovesElements, Dropout);
  table.Add("Multinomial", Multinomial);
  for (const bool is_like : {false, true}) {
    const std::string suffix = is_like ? "Like" : "";
    table.Add("RandomNormal" + suffix, OpKind::kNeedsDType,
              std::bind_front(DrawNumbers, true, is_like));
    table.Add("RandomUniform" + suffix, OpKind::kNeedsDType,
              std::bind_front(DrawNumbers, false, is_like));
  }
}

}  // namespace graphtap::onnx
