// The two losses of classification.

#include "runtime/onnx/ops/families.h"

namespace graphtap::onnx {
namespace {

Sym NegativeLogLikelihood(const SourceNode& node, const Sym& logarithms) {
  const Sym labels = node[1].As(DType::kInt64);
  const Sym counts = labels.To("NotEqual", {node.b.Int(node.Int("ignore_index", INT64_MIN))});
  const Sym classes = Select(counts, labels, labels.Like(0));
  const Sym zero = logarithms.Like(0);
  const Sym weights = Select(
      counts, node.Optional(2) ? node.Apply("Gather", {node[2], classes})[0] : zero.Like(1), zero);
  const Sym chosen =
      node.Apply("GatherElements", {logarithms, classes.Expanded(1)}, {{"axis", int64_t{1}}})[0];
  Sym losses = Select(counts, chosen.Reshaped(labels.Sizes()).To("Neg") * weights, zero)
                   .WithRank(labels.rank);
  const std::string reduction = node.String("reduction", "mean");
  if (reduction == "none") return losses;
  if (reduction != "sum" && reduction != "mean") return node.Refuse("the reduction " + reduction);
  const Sym sum = losses.Flat().Reduced("Sum", 0);
  return reduction == "sum" ? sum : sum / weights.Flat().Reduced("Sum", 0);
}

}  // namespace

void AddLossOps(OpTable& table) {
  table.Add("NegativeLogLikelihoodLoss", OpKind::kAccumulates,
            [](const SourceNode& node) { return NegativeLogLikelihood(node, node[0]); });
  table.AddMany("SoftmaxCrossEntropyLoss", OpKind::kAccumulates, [](const SourceNode& node) {
    const Sym logarithms = node.Apply("LogSoftmax", {node[0]}, {{"axis", int64_t{1}}})[0];
    return Syms{NegativeLogLikelihood(node, logarithms), logarithms};
  });
}

}  // namespace graphtap::onnx
