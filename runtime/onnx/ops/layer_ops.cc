// Matrix products, normalisations and softmax, spelt as the passes know them.

#include <absl/strings/str_replace.h>

#include "runtime/onnx/ops/families.h"
#include "runtime/tensor/types.h"

namespace graphtap::onnx {
namespace {

// An operand whose rank is not known is taken for no vector. If it is one, the step fails.
Sym MatMul(const SourceNode& node) {
  const Sym x = node[0];
  const Sym y = node[1];
  Sym product = node.b.Op(x.rank == 2 && y.rank == 2 ? "MatMul" : "BatchMatMulV2",
                          {x.rank == 1 ? x.To("ExpandDims", {node.b.Int(0)}) : x,
                           y.rank == 1 ? y.To("ExpandDims", {node.b.Int(1)}) : y});
  std::vector<int64_t> added;
  if (x.rank == 1) added.push_back(-2);
  if (y.rank == 1) added.push_back(-1);
  if (!added.empty()) product = product.To("Squeeze", {}, {{"squeeze_dims", added}});
  if (x.rank < 0 || y.rank < 0) return product;
  return product.WithRank(std::max({x.rank, y.rank, 2}) - static_cast<int>(added.size()));
}

Sym Gemm(const SourceNode& node) {
  const auto scaled = [&](const Sym& x, const char* name) {
    return node.Float(name, 1) == 1 ? x : x * node.Float(name, 1);
  };
  const auto operand = [&](size_t index, const char* name) {
    return node.Int(name, 0) != 0 ? node[index].Transposed({1, 0}) : node[index];
  };
  const Sym product = scaled(operand(0, "transA").To("MatMul", {operand(1, "transB")}), "alpha");
  // As in BLAS, a third operand is not read if `beta` is 0, so a NaN in it does not count.
  const bool adds = node.Optional(2) && node.Float("beta", 1) != 0;
  return (adds ? product + scaled(node[2], "beta") : product).WithRank(2);
}

// Without an arrow, the result has the letters that occur once, in order.
Sym Einsum(const SourceNode& node) {
  std::string equation = absl::StrReplaceAll(node.Required("equation").s(), {{" ", ""}});
  if (equation.find("->") == std::string::npos) {
    std::string result = equation.find("...") != std::string::npos ? "..." : "";
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(equation, letter) == 1) result += letter;
    }
    equation += "->" + result;
  }
  return node.b.Op("Einsum", node.inputs, {{"equation", equation}});
}

struct Standardized {
  Sym value;
  Sym mean;
  Sym inverse_deviation;
};

Standardized Standardize(const SourceNode& node, const Sym& x, const Sym& axes) {
  const auto average = [&](const Sym& y) {
    return y.To("Mean", {axes}, {{"keep_dims", true}}).WithRank(x.rank);
  };
  const Sym mean = average(x);
  const Sym centred = x - mean;
  const Sym inverse = (average(centred.To("Square")) + node.Float("epsilon", 1e-5)).To("Rsqrt");
  return {inverse * centred, mean, inverse};
}

Sym AxesFrom(const SourceNode& node, const Sym& x, int64_t first) {
  if (first < 0 ? -first > static_cast<int64_t>(kMaxRank) : x.rank <= first)
    return node.Plan("_AxesFrom", x, {node.b.Int(first)})[0];
  Shape axes;
  for (int64_t axis = first; axis < (first < 0 ? 0 : x.rank); ++axis) axes.push_back(axis);
  return node.b.Ints(axes);
}

// The squares of halves overflow.
Sym Widened(const Sym& x) { return x.dtype == DType::kDouble ? x : x.As(DType::kFloat); }

Syms LayerNormalization(const SourceNode& node) {
  const auto [value, mean, inverse] =
      Standardize(node, Widened(node[0]), AxesFrom(node, node[0], node.Int("axis", -1)));
  const Sym scale = node[1];
  const Sym offset = node.Optional(2) ? node[2] : scale.To("ZerosLike");
  if (node.output_count == 1) return {value.As(scale.dtype) * scale + offset};
  return {value.As(scale.dtype) * scale + offset, mean.As(DType::kFloat),
          inverse.As(DType::kFloat)};
}

// ONNX Runtime's form of this op has the inverse of the root mean square as a second output.
Syms RmsNormalization(const SourceNode& node) {
  const Sym x = Widened(node[0]);
  const Sym mean_square =
      x.To("Square").To("Mean", {AxesFrom(node, x, node.Int("axis", -1))}, {{"keep_dims", true}});
  const Sym inverse = (mean_square.WithRank(x.rank) + node.Float("epsilon", 1e-5)).To("Rsqrt");
  return {(x * inverse).As(node[1].dtype) * node[1], inverse.As(DType::kFloat)};
}

Sym MeanVarianceNormalization(const SourceNode& node) {
  const auto average = [&](const Sym& y) {
    return y.To("Mean", {node.b.Ints(node.Ints("axes", {0, 2, 3}))}, {{"keep_dims", true}})
        .WithRank(y.rank);
  };
  const Sym centred = node[0] - average(node[0]);
  return centred / (average(centred.To("Square")).To("Sqrt") + 1e-9);
}

Sym InstanceNormalization(const SourceNode& node) {
  const Sym x = node[0];
  return Standardize(node, Widened(x), AxesFrom(node, x, 2)).value.As(x.dtype) *
             node.Along(node[1], x, 1) +
         node.Along(node[2], x, 1);
}

// Before opset 21 the scale and the offset are for each group, and not for each channel.
Sym GroupNormalization(const SourceNode& node) {
  const Sym x = node[0];
  const Sym groups =
      node.b.Op("Pack", {x.Dim(0), node.b.Int(node.Required("num_groups").i()), node.b.Int(-1)});
  const auto adjust = [&](const Sym& y) {
    return y * node.Along(node[1], y, 1) + node.Along(node[2], y, 1);
  };
  const Sym value = Standardize(node, Widened(x).Reshaped(groups).WithRank(3), node.b.Ints({2}))
                        .value.As(x.dtype);
  return node.opset < 21 ? adjust(value).Reshaped(x.Sizes()).WithRank(x.rank)
                         : adjust(value.Reshaped(x.Sizes()).WithRank(x.rank));
}

// In training, it normalises by the batch's own statistics, and also gives the running ones.
Syms BatchNormalization(const SourceNode& node) {
  const Sym x = node[0];
  const auto vector = [&](size_t index) { return node[index].As(Widened(x).dtype); };
  Sym mean = vector(3);
  Sym variance = vector(4);
  Syms outputs(1);
  if (node.Int("training_mode", 0) != 0) {
    const Sym by_channel = Widened(x).ReshapedTo({x.Dim(0), x.Dim(1), node.b.Int(-1)});
    mean = by_channel.To("Mean", {node.b.Ints({0, 2})}).WithRank(1);
    variance = (by_channel - mean.Expanded(1)).To("Square").To("Mean", {node.b.Ints({0, 2})});
    const float momentum = node.Float("momentum", 0.9);
    outputs.push_back((vector(3) * momentum + mean * (1 - momentum)).As(node[3].dtype));
    outputs.push_back((vector(4) * momentum + variance * (1 - momentum)).As(node[4].dtype));
  }
  const Sym factor = (variance + node.Float("epsilon", 1e-5)).To("Rsqrt") * vector(1);
  const Sym term = vector(2) - mean * factor;
  const auto line_up = [&](const Sym& values) {
    return node.Int("spatial", 1) == 0 ? values.As(x.dtype) : node.Along(values.As(x.dtype), x, 1);
  };
  outputs[0] = (x * line_up(factor) + line_up(term)).WithRank(x.rank);
  return outputs;
}

Sym LpNormalization(const SourceNode& node) {
  const Sym x = node[0];
  const bool is_euclidean = node.Int("p", 2) == 2;
  const Sym sum = x.To(is_euclidean ? "Square" : "Abs")
                      .To("Sum", {node.b.Int(node.Int("axis", -1))}, {{"keep_dims", true}});
  return x.To("DivNoNan", {is_euclidean ? sum.To("Sqrt") : sum}).WithRank(x.rank);
}

Sym Lrn(const SourceNode& node) {
  const int64_t size = node.Required("size").i();
  if (size % 2 == 0 || (node[0].rank >= 0 && node[0].rank != 4)) {
    const Sym x = node[0];
    const Sym squares =
        x.To("Square").ReshapedTo({x.Dim(0), node.b.Int(1), x.Dim(1), node.b.Int(-1)});
    const Sym mean = node.Apply("AveragePool", {squares},
                                {{"kernel_shape", Shape{size, 1}},
                                 {"pads", Shape{size / 2 + size % 2 - 1, 0, size / 2, 0}},
                                 {"count_include_pad", int64_t{1}}})[0];
    const Sym base = mean.Reshaped(x.Sizes()) * node.Float("alpha", 1e-4) + node.Float("bias", 1);
    return (x / base.To("Pow", {x.Like(node.Float("beta", 0.75))})).WithRank(x.rank);
  }
  return node[0]
      .Transposed({0, 2, 3, 1})
      .To("LRN", {},
          {{"depth_radius", size / 2},
           {"bias", node.Float("bias", 1)},
           {"alpha", node.Float("alpha", 1e-4) / static_cast<float>(size)},
           {"beta", node.Float("beta", 0.75)}})
      .Transposed({0, 3, 1, 2});
}

// Before opset 13, all the axes from `axis` on count as one.
Sym OverRows(const std::string& op, const SourceNode& node) {
  const auto apply = [&](const Sym& x) {
    if (op != "Hardmax") return Syms{x.To(op)};
    return Syms{x.To("ArgMax", {node.b.Int(-1)})
                    .To("OneHot", {x.Dim(-1).As(DType::kInt32), x.Like(1), x.Like(0)})};
  };
  const Sym x = node[0];
  const int64_t axis = node.Int("axis", node.opset < 13 ? 1 : -1);
  if (node.opset >= 13 || axis == -1) return node.OnLastAxis(x, axis, apply)[0];
  const Sym rows = x.Reshaped(node.Plan("_FlatSizes", x, {node.b.Int(axis)})[0]);
  return apply(rows)[0].Reshaped(x.Sizes()).WithRank(x.rank);
}

Sym GlobalPool(const std::string& op, const SourceNode& node) {
  return node[0].To(op, {AxesFrom(node, node[0], 2)}, {{"keep_dims", true}}).WithRank(node[0].rank);
}

}  // namespace

void AddLayerOps(OpTable& table) {
  table.AddMany("BatchNormalization", BatchNormalization);
  table.Add("Det", OpKind::kAccumulates,
            [](const SourceNode& node) { return node[0].To("MatrixDeterminant"); });
  table.Add("Einsum", OpKind::kAccumulates, Einsum);
  table.Add("Gemm", Gemm);
  table.Add("GlobalAveragePool", OpKind::kAccumulates, std::bind_front(GlobalPool, "Mean"));
  table.Add({"GlobalLpPool", 2}, OpKind::kAccumulates, [](const SourceNode& node) {
    const Sym x = node[0];
    const auto p = static_cast<double>(node.Int("p", 2));
    const Sym sum =
        x.To("Abs").To("Pow", {x.Like(p)}).To("Sum", {AxesFrom(node, x, 2)}, {{"keep_dims", true}});
    return sum.To("Pow", {x.Like(1 / p)}).WithRank(x.rank);
  });
  table.Add("GlobalMaxPool", std::bind_front(GlobalPool, "Max"));
  table.Add("GroupNormalization", GroupNormalization);
  table.Add("InstanceNormalization", InstanceNormalization);
  table.AddMany("LayerNormalization", LayerNormalization);
  table.Add("LpNormalization", OpKind::kAccumulates, LpNormalization);
  table.Add("LRN", Lrn);
  table.Add("MatMul", MatMul);
  table.Add("MeanVarianceNormalization", OpKind::kAccumulates, MeanVarianceNormalization);
  table.AddMany("RMSNormalization", RmsNormalization);
  table.AddMany("SimplifiedLayerNormalization", RmsNormalization);
  for (const std::string op : {"Hardmax", "LogSoftmax", "Softmax"})
    table.Add(op, std::bind_front(OverRows, op));
}

}  // namespace graphtap::onnx
