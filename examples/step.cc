// Builds a graph with an assertion, runs it twice, and hears why the second step fails.

#include <iostream>

#include "graphtap/runtime/graph_builder.h"
#include "graphtap/runtime/session.h"

namespace {

class Alarm final : public graphtap::Listener {
  void OnFailure(const graphtap::FailureEvent& failure) override {
    std::cout << failure.node << " says " << failure.text << '\n';
  }
};

}  // namespace

int main() {
  using graphtap::Tensor;
  graphtap::GraphBuilder builder;
  builder.Placeholder("x", graphtap::DType::kFloat);
  builder.Add({"is_positive", "Greater", {"x", builder.Const("zero", Tensor::Scalar(0.0F))}});
  builder.Add({"check", "Assert", {"is_positive", "x"}});
  builder.Add({.name = "root", .op = "Sqrt", .inputs = {"x"}, .control_inputs = {"check"}});

  graphtap::Session session(builder.Build().value());
  const auto plan = session.Prepare({.feeds = {"x"}, .fetches = {"root"}}).value();
  Alarm alarm;
  for (const float x : {9.0F, -3.0F}) {
    const auto results = plan->Run({{Tensor::Scalar(x)}}, {{&alarm}});
    if (results.ok()) std::cout << results->front().values<float>()[0] << '\n';
  }
}
