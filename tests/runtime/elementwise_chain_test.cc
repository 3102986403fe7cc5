#include "tests/runtime/passes_fixture.h"

namespace graphtap {
namespace {

class ElementwiseChainTest : public PassesTest {
 protected:
  // Chains are made only in a graph with a layer. This one is fetched beside them.
  const std::string layer =
      Op("MatMul", {Op("Reshape", {x, Const(Ints({2}, {-1, 1}))}), Weights({1, 1})});
};

TEST_F(ElementwiseChainTest, RandomChainsGiveWhatTheirOpsDo) {
  const std::array<const char*, 9> ops = {"AddV2",   "Sub",  "Mul",  "Maximum", "Minimum",
                                          "Sigmoid", "Tanh", "Relu", "Square"};
  std::mt19937 random(7);
  int64_t chains = 0;
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const Shape whole = {2, int64_t{1} << random() % 6, 1 + static_cast<int64_t>(random() % 9),
                         std::array<int64_t, 4>{1, 3, 48, 300}[random() % 4]};
    std::vector<std::string> values = {x};
    for (int link = 0; link < 5; ++link) {
      Shape part(whole.begin() + random() % 4, whole.end());
      for (int64_t& size : part) size = random() % 2 == 0 ? 1 : size;
      const size_t op = random() % ops.size();
      std::vector<std::string> inputs = {values.back()};
      if (op < 5)
        inputs.push_back(random() % 3 == 0 ? values[random() % values.size()] : Weights(part));
      std::ranges::shuffle(inputs, random);
      values.push_back(Op(ops[op], inputs));
    }
    Shape fed = whole;
    fed[random() % 4] = trial % 2 == 0 ? 1 : fed[0];
    Tensor feed = RandomFloats(trial % 2 == 0 ? fed : whole);
    feed.mutable_values<float>().back() = std::nanf("");
    options.threads = 1 + trial % 3;
    chains += std::ranges::count(OpsFor({values.back(), layer}, feed), "_ElementwiseChain");
  }
  EXPECT_GE(chains, 140);
}

TEST_F(ElementwiseChainTest, ThePartsOfASplitAreReadWhereTheyLie) {
  // With the second, the result is larger than a part.
  for (const Shape& other : {Shape{1}, Shape{2, 1, 1, 1}}) {
    for (const int axis : {0, 1, -1}) {
      for (const int64_t last : {0, 3, 120, 3300}) {
        SCOPED_TRACE(absl::StrCat(ShapeText(other), " axis ", axis, " last ", last));
        const std::string split =
            Op("Split", {Const(Tensor::Scalar(axis)), x}, {{"num_split", int64_t{3}}});
        const std::string gate = Op("Sigmoid", {Op("Sub", {split + ":2", split})});
        const std::string y = Op("Mul", {Op("Mul", {gate, Weights(other)}), split + ":1"});
        options.threads = 1 + static_cast<int>(last % 2 == 0);
        EXPECT_THAT(OpsFor({y, layer}, RandomFloats({6, 9, last})),
                    AllOf(Contains("_ElementwiseChain"), Not(Contains("Split"))));
      }
    }
  }
}

TEST_F(ElementwiseChainTest, APartMeetsAnOperandThatTilesCannotRead) {
  const std::string split = Op("Split", {Const(Tensor::Scalar(0)), x}, {{"num_split", int64_t{2}}});
  const std::string scaled = Op("Mul", {split + ":1", Weights({20, 1})});
  const std::string y = Op("AddV2", {Op("Sub", {scaled, split + ":1"}), split});
  EXPECT_THAT(OpsFor({y, layer}, RandomFloats({8, 20, 5})), Not(Contains("Split")));
}

TEST_F(ElementwiseChainTest, AnErrorNamesTheSplitThatFailed) {
  const std::string split = Op("Split", {Const(Tensor::Scalar(0)), x}, {{"num_split", int64_t{2}}});
  const std::string y = Op("Tanh", {Op("Mul", {split, split + ":1"})});
  EXPECT_THAT(Run({{x}, {y, layer}}, {RandomFloats({3})}),
              AllOf(HasSubstr("evenly divide"), HasSubstr(split)));
}

TEST_F(ElementwiseChainTest, APreluIsOneLink) {
  const std::string y =
      Op("SelectV2", {Op("Less", {x, Number(0)}), Op("Mul", {x, Weights({5})}), x});
  EXPECT_THAT(OpsFor({y, layer}, RandomFloats({70, 5})),
              AllOf(Contains("_ElementwiseChain"), Not(Contains("Less"))));
  EXPECT_THAT(OpsFor({y, layer}, RandomFloats({70, 5}), "-chain"), Contains("Less"));
}

TEST_F(ElementwiseChainTest, AnErrorNamesTheLinkThatFailed) {
  const std::string first = Op("Mul", {x, Weights({4})});
  const std::string y = Op("Tanh", {Op("Sub", {first, Number(1)})});
  EXPECT_THAT(Run({{x}, {y, layer}}, {RandomFloats({3})}),
              AllOf(HasSubstr("Incompatible shapes"), HasSubstr(first)));
}

}  // namespace
}  // namespace graphtap
