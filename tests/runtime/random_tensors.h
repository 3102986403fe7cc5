#pragma once

#include <random>

#include "runtime/kernels/cast.h"
#include "tests/runtime/run_graph.h"

namespace graphtap {

// Returns values from `low` to 1, which are the same in every run.
inline Tensor RandomFloats(const Shape& shape, float low = -1) {
  Tensor tensor = Must(Tensor::Allocate(DType::kFloat, shape));
  std::mt19937 random(tensor.size() * 31 + tensor.rank());
  for (float& value : tensor.mutable_values<float>())
    value = std::uniform_real_distribution(low, 1.F)(random);
  return tensor;
}

inline void ExpectNear(const Tensor& got, const Tensor& wanted, double tolerance = 1e-4) {
  ASSERT_EQ(got.shape(), wanted.shape());
  const Tensor a = Must(CastTo(got, DType::kDouble));
  const Tensor b = Must(CastTo(wanted, DType::kDouble));
  for (int64_t i = 0; i < a.size(); ++i) {
    const double value = b.values<double>()[i];
    const double size = std::isfinite(value) ? std::abs(value) : 0;
    ASSERT_THAT(a.values<double>()[i],
                testing::NanSensitiveDoubleNear(value, tolerance * (1 + size)))
        << "at " << i;
  }
}

// Returns output 0 of one node, whose first input is fed so that it is not folded. The rest are
// constants, as weights are.
inline Tensor Evaluate(const std::string& op, const std::vector<Tensor>& inputs,
                       std::map<std::string, AttrValue> attrs = {}) {
  GraphBuilder builder;
  std::vector<std::string> names;
  names.reserve(inputs.size());
  names.push_back(builder.Placeholder("in0", inputs[0].dtype()));
  for (const Tensor& input : std::span(inputs).subspan(1))
    names.push_back(builder.Const(absl::StrCat("in", names.size()), input));
  builder.Add({"n", op, names, std::move(attrs)});
  const auto plan = Must(Session(Must(builder.Build())).Prepare({{"in0"}, {"n"}}));
  return Must(plan->Run(std::span(inputs).first(1)))[0];
}

// Floats take the vector code, and doubles the plain definition.
inline void ExpectFloatsMatchDoubles(const std::string& op, std::vector<Tensor> inputs,
                                     const std::map<std::string, AttrValue>& attrs = {},
                                     double tolerance = 1e-4) {
  std::string trace = op;
  for (const Tensor& input : inputs) trace += ShapeText(input.shape());
  SCOPED_TRACE(trace);
  const Tensor fast = Evaluate(op, inputs, attrs);
  for (Tensor& input : inputs) {
    if (input.dtype() == DType::kFloat) input = Must(CastTo(input, DType::kDouble));
  }
  ExpectNear(fast, Must(CastTo(Evaluate(op, inputs, attrs), DType::kFloat)), tolerance);
}

}  // namespace graphtap
