// Expected values follow TensorFlow 2.19.

#include "tests/runtime/kernels/graph_runner.h"

namespace graphtap {
namespace {

// Runs two steps of a node with the seeds of tf.random.set_seed(1234) and seed=1.
std::string DrawTwice(const std::string& op, const std::vector<Tensor>& inputs,
                      std::map<std::string, AttrValue> attrs = {}) {
  attrs.insert({{"seed", int64_t{1234}}, {"seed2", int64_t{1}}});
  GraphRunner graph;
  const std::string node = graph.Add(op, {}, inputs, attrs);
  graph.Start();
  const std::string first = graph.Run(node);
  return first + ", " + graph.Run(node);
}

TEST(RandomOpsTest, ASeededStreamGoesOnFromStepToStep) {
  const Tensor two = Ints({1}, {2});
  EXPECT_EQ(DrawTwice("RandomUniform", {two}, {{"dtype", DType::kFloat}}),
            "float[2] [0.168980598 0.972548127], float[2] [0.424343109 0.434039354]");
  EXPECT_EQ(DrawTwice("TruncatedNormal", {two}, {{"dtype", DType::kHalf}}),
            "half[2] [-0.323730469 1.85742188], half[2] [0.52734375 -1.19824219]");
  EXPECT_EQ(DrawTwice("RandomUniformInt", {two, Ints({}, {-50}), Ints({}, {50})}),
            "int32[2] [6 -5], int32[2] [-6 32]");
  EXPECT_EQ(DrawTwice("RandomShuffle", {Ints({4}, {0, 1, 2, 3})}),
            "int32[4] [0 3 1 2], int32[4] [3 1 0 2]");
  EXPECT_EQ(DrawTwice("Multinomial", {Floats({1, 3}, {0, 1, 1}), Ints({}, {4})}),
            "int64[1,4] [[1 1 1 1]], int64[1,4] [[1 2 2 2]]");
}

TEST(RandomOpsTest, StatelessOpsDependOnTheirSeedsAlone) {
  EXPECT_EQ(RunOp("StatelessRandomUniform", {Ints({1}, {2}), Ints({2}, {1, 2})}),
            "float[2] [0.844060421 0.192045331]");
  EXPECT_THAT(RunOp("StatelessRandomUniform", {Ints({1}, {2}), Ints({1}, {1})}),
              HasSubstr("seed must have shape [2]"));
}

TEST(RandomOpsTest, WithoutSeedsEachSessionDiffers) {
  const auto draw = [] {
    return RunOp("RandomUniform", {Ints({1}, {4})}, {{"dtype", DType::kDouble}});
  };
  EXPECT_NE(draw(), draw());
}

}  // namespace
}  // namespace graphtap
