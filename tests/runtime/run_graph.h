#pragma once

#include <absl/strings/str_cat.h>

#include "graphtap/runtime/graph_builder.h"
#include "graphtap/runtime/session.h"
#include "runtime/tensor/summarize.h"
#include "tests/support/matchers.h"

namespace graphtap {

// Returns text such as "float[2] [1 2]".
inline std::string Show(const Tensor& tensor) {
  std::string text = absl::StrCat(DTypeName(tensor.dtype()), ShapeText(tensor.shape()), " ");
  AppendEdgeElements(tensor, -1, text);
  return text;
}

class Transcript final : public Listener {
 public:
  void OnPrint(const PrintEvent& print) override {
    lines.push_back(absl::StrCat(print.node, " ", print.stream, " ", print.text, print.end));
  }
  void OnFailure(const FailureEvent& failure) override {
    lines.push_back(absl::StrCat(failure.node, " failed with ", failure.data.size(),
                                 " tensors: ", failure.text));
  }

  absl::StatusOr<std::vector<Tensor>> Run(const Plan& plan, std::span<const Tensor> feeds = {}) {
    Listener* const self = this;
    return plan.Run(feeds, {&self, 1});
  }

  std::vector<std::string> lines;
};

// Runs one node, called "n", on constants. Returns what it printed and gave, or its error.
inline std::string RunOp(const std::string& op, const std::vector<Tensor>& inputs,
                         std::map<std::string, AttrValue> attrs = {}) {
  GraphBuilder builder;
  NodeSpec node{"n", op, {}, std::move(attrs)};
  for (const Tensor& input : inputs)
    node.inputs.push_back(builder.Const(absl::StrCat("in", node.inputs.size()), input));
  builder.Add(node);
  const auto graph = builder.Build();
  if (!graph.ok()) return graph.status().ToString();
  StepSpec spec{.targets = {"n"}};
  for (size_t i = 0; i < (*graph)->nodes().back().outputs.size(); ++i)
    spec.fetches.push_back(absl::StrCat("n:", i));
  const auto plan = Session(*graph).Prepare(spec);
  if (!plan.ok()) return plan.status().ToString();
  Transcript transcript;
  const auto results = transcript.Run(**plan);
  if (!results.ok()) return results.status().ToString();
  std::string text = transcript.lines.empty() ? "" : transcript.lines[0];
  for (const Tensor& result : *results)
    absl::StrAppend(&text, &result == results->data() ? "" : "; ", Show(result));
  return text;
}

inline Tensor Float(float value) { return Tensor::Scalar(value); }

inline Tensor Floats(Shape shape, std::initializer_list<float> values) {
  return Tensor::Of(std::move(shape), values);
}
inline Tensor Ints(Shape shape, std::initializer_list<int32_t> values) {
  return Tensor::Of(std::move(shape), values);
}
inline Tensor Text(std::string text) { return Tensor::Scalar(std::move(text)); }

}  // namespace graphtap
