// The linear models and support vector machines of ai.onnx.ml, and what all its predictors share.

#include <numbers>

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

Sym ClassLabels(const SourceNode& node) {
  return node.Listed({"classlabels_strings", "classlabels_ints", "classlabels_int64s"});
}

Sym FloatRows(const SourceNode& node) { return FeatureRows(node[0]).As(DType::kFloat); }

// Multiplies the rows by each of the `count` rows that an attribute lists.
Sym Products(const SourceNode& node, const Sym& rows, const char* attribute, int64_t count) {
  const Sym matrix = node.Listed({attribute}).Reshaped(node.b.Ints({count, -1}));
  return rows.To("MatMul", {matrix.Transposed({1, 0})}).WithRank(2);
}

Sym LinearScores(const SourceNode& node, int64_t count) {
  const Sym products = Products(node, FloatRows(node), "coefficients", count);
  const Tensor intercepts = node.Values({"intercepts"});
  return intercepts.size() > 0 ? products + node.b.Const(intercepts) : products;
}

Syms LinearClassifier(const SourceNode& node) {
  const int64_t classes = ClassLabels(node).KnownSizes().value_or(Shape{0})[0];
  const int64_t given = node.Values({"intercepts"}).size();
  const int64_t count = given > 0 ? given : classes;
  return Classify(node, LinearScores(node, count), count == 1 && classes == 2,
                  /*are_probabilities=*/false);
}

// Returns the kernel of each row with each of the `count` support vectors.
Sym KernelValues(const SourceNode& node, int64_t count) {
  const std::string kind = node.String("kernel_type", "LINEAR");
  const auto parameter = [&](int k) {
    const auto* const given = node.Find("kernel_params");
    return given != nullptr && k < given->floats_size() ? given->floats(k) : 0;
  };
  const Sym rows = FloatRows(node);
  if (kind == "RBF") {
    const SourceNode distances{
        node.b,
        node.context,
        1,
        {rows, node.Listed({"support_vectors"}).Reshaped(node.b.Ints({count, -1}))},
        1};
    return (AllOps().Find("com.microsoft", "CDist", 1)->translate(distances)[0] * -parameter(0))
        .To("Exp");
  }
  Sym products = Products(node, rows, "support_vectors", count);
  if (kind == "LINEAR") return products;
  products = products * parameter(0) + parameter(1);
  if (kind == "POLY") return products.To("Pow", {rows.Like(parameter(2))});
  return kind == "SIGMOID" ? products.To("Tanh") : node.Refuse("the kernel " + kind);
}

Syms SvmClassifier(const SourceNode& node) {
  const Sym labels = ClassLabels(node);
  const Shape counts = node.Ints("vectors_per_class");
  const Sym rho = node.Listed({"rho"});
  if (counts.empty()) {
    const int64_t classes = labels.KnownSizes().value_or(Shape{0})[0];
    return Classify(
        node,
        Products(node, FloatRows(node), "coefficients", classes) + rho.Gathered(node.b.Int(0), 0),
        false, false);
  }
  const Tensor coefficients = node.Values({"coefficients"});
  const int64_t vectors = coefficients.size() / std::max<int64_t>(std::ssize(counts) - 1, 1);
  const Syms made = node.b.Ops(
      "_VoteInPairs",
      {KernelValues(node, vectors), node.b.Const(coefficients), rho, node.b.Ints(counts)});
  Sym scores = made[0];
  if (node.Values({"prob_a"}).size() > 0) {
    const Sym chances =
        (scores * node.Listed({"prob_a"}) + node.Listed({"prob_b"})).To("Neg").To("Sigmoid");
    scores =
        chances.Clamped(1e-7, 1 - 1e-7).To("_CouplePairs", {}, {{"classes", std::ssize(counts)}});
  } else if (counts.size() == 2) {
    scores = node.b.Concat({scores.To("Neg"), scores}, 1);
  }
  return {labels.Gathered(made[1].WithRank(1), 0),
          PostTransformed(node, scores.WithRank(2), node.String("post_transform", "NONE"))};
}

Sym SvmRegressor(const SourceNode& node) {
  const int64_t count = node.Int("n_supports", 0);
  const Sym score =
      Products(node, count > 0 ? KernelValues(node, count) : FloatRows(node), "coefficients", 1) +
      node.Listed({"rho"});
  if (node.Int("one_class", 0) != 0)
    return Select(score.To("Greater", {score.Like(0)}), score.Like(1), score.Like(-1));
  return PostTransformed(node, score, node.String("post_transform", "NONE"));
}

// This is Winitzki's approximation of the inverse error function, which ONNX's reference uses.
Sym Probit(const Sym& chances) {
  constexpr double kShape = 0.147;
  const Sym x = chances * 2 - 1;
  const Sym logarithm = ((x.Like(1) - x) * (x + 1)).To("Log");
  const Sym middle = logarithm * 0.5 + 2 / (std::numbers::pi * kShape);
  return ((middle.To("Square") - logarithm / kShape).To("Sqrt") - middle).To("Relu").To("Sqrt") *
         x.To("Sign") * std::numbers::sqrt2;
}

}  // namespace

Sym FeatureRows(const Sym& x) {
  return x.rank == 2 ? x : x.ReshapedTo({x.builder->Int(-1), x.Dim(-1)});
}

Sym PostTransformed(const SourceNode& node, const Sym& scores, const std::string& how) {
  if (how == "NONE") return scores;
  if (how == "LOGISTIC") return scores.To("Sigmoid");
  if (how == "SOFTMAX") return scores.To("Softmax").WithRank(2);
  if (how == "PROBIT") return Probit(scores);
  if (how != "SOFTMAX_ZERO") return node.Refuse("the post_transform " + how);
  const Sym is_zero = scores.To("Abs").To("LessEqual", {scores.Like(1e-7)});
  const Sym powers =
      Select(is_zero, scores.Like(0), (scores - scores.Reduced("Max", 1, true)).To("Exp"));
  return powers / powers.Reduced("Sum", 1, true);
}

Syms Classify(const SourceNode& node, Sym scores, bool has_one_column, bool are_probabilities) {
  if (has_one_column)
    scores =
        node.b.Concat({are_probabilities ? scores.Like(1) - scores : scores.To("Neg"), scores}, 1);
  const Sym best = scores.To("ArgMax", {node.b.Int(1)}).WithRank(1);
  return {ClassLabels(node).Gathered(best, 0),
          PostTransformed(node, scores, node.String("post_transform", "NONE"))};
}

void AddPredictorOps(OpTable& table) {
  table.AddMany("LinearClassifier", LinearClassifier);
  table.Add("LinearRegressor", [](const SourceNode& node) {
    return PostTransformed(node, LinearScores(node, node.Int("targets", 1)),
                           node.String("post_transform", "NONE"));
  });
  table.AddMany("SVMClassifier", SvmClassifier);
  table.Add("SVMRegressor", SvmRegressor);
}

}  // namespace graphtap::onnx
