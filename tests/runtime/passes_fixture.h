#pragma once

#include "runtime/tensor/buffer_pool.h"
#include "tests/runtime/random_tensors.h"
#include "tests/runtime/session_fixture.h"

namespace graphtap {

using List = std::vector<int64_t>;

class OpList final : public Profiler {
 public:
  void OnOp(const Node& node, absl::Duration /*time*/) override {
    ops.emplace_back(node.op);
    allocations = BufferPool::current()->allocations();
  }

  std::vector<std::string> ops;
  int64_t allocations = 0;
};

class PassesTest : public SessionTest {
 protected:
  // Returns the ops that run with all passes but `disabled`, and checks that the results are as
  // with no passes.
  std::vector<std::string> OpsFor(const std::vector<std::string>& fetches, const Tensor& feed,
                                  const char* disabled = "on") {
    const auto run = [&](const char* passes, OpList& list) {
      options.disabled_passes = Must(ParseDisabledPasses(passes));
      Session fresh(Must(builder.Build()), options);
      Listener* const listener = &transcript;
      return Must(Must(fresh.Prepare({{x}, fetches}))
                      ->RunWith({&feed, 1}, {.listeners = {&listener, 1}, .profiler = &list}));
    };
    OpList plain;
    OpList optimized;
    const std::vector<Tensor> wanted = run("off", plain);
    const std::vector<std::string> printed = std::exchange(transcript.lines, {});
    const std::vector<Tensor> got = run(disabled, optimized);
    EXPECT_EQ(std::exchange(transcript.lines, {}), printed);
    for (size_t i = 0; i < got.size(); ++i) ExpectNear(got[i], wanted[i]);
    return optimized.ops;
  }

  static std::vector<std::string> OpsOf(const Plan& plan, const Tensor& feed,
                                        absl::string_view wanted) {
    OpList list;
    EXPECT_EQ(Show(Must(plan.RunWith({&feed, 1}, {.profiler = &list}))[0]), wanted);
    return list.ops;
  }

  std::string Weights(const Shape& shape) { return Const(RandomFloats(shape)); }
  std::string Convolve(const std::string& op, const std::string& input, const Shape& filter,
                       const char* padding = "SAME", int64_t stride = 1) {
    return Op(op, {input, Weights(filter)},
              {{"strides", List{1, stride, stride, 1}}, {"padding", std::string(padding)}});
  }

  const std::string x = builder.Placeholder("x", DType::kFloat);
};

}  // namespace graphtap
