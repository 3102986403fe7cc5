#pragma once

#include "tests/runtime/run_graph.h"

namespace graphtap {

// Runs one node on constants, which must succeed, and returns its outputs.
inline std::vector<Tensor> OutputsOf(const std::string& op, const std::vector<Tensor>& inputs,
                                     std::map<std::string, AttrValue> attrs = {}) {
  GraphBuilder builder;
  NodeSpec node{"n", op, {}, std::move(attrs)};
  for (const Tensor& input : inputs)
    node.inputs.push_back(builder.Const(absl::StrCat("in", node.inputs.size()), input));
  builder.Add(node);
  const std::shared_ptr<const Graph> graph = Must(builder.Build());
  StepSpec spec;
  for (size_t i = 0; i < graph->nodes().back().outputs.size(); ++i)
    spec.fetches.push_back(absl::StrCat("n:", i));
  Session session(graph);
  return Must(Must(session.Prepare(spec))->Run({}));
}

// Returns the text that RunOp() gives for those outputs.
inline std::string ShowAll(const std::vector<Tensor>& tensors) {
  std::string text;
  for (const Tensor& tensor : tensors)
    absl::StrAppend(&text, text.empty() ? "" : "; ", Show(tensor));
  return text;
}

// Matches a tensor of that shape, whose floats are near those values.
inline testing::Matcher<const Tensor&> HasFloats(const Shape& shape,
                                                 const std::vector<float>& values) {
  const auto floats = [](const Tensor& tensor) {
    return std::vector(tensor.values<float>().begin(), tensor.values<float>().end());
  };
  return testing::AllOf(
      testing::Property(&Tensor::shape, shape),
      testing::ResultOf(floats, testing::Pointwise(testing::FloatNear(1e-4F), values)));
}

}  // namespace graphtap
