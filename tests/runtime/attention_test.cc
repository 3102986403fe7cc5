#include "tests/runtime/passes_fixture.h"

namespace graphtap {
namespace {

class AttentionTest : public PassesTest {
 protected:
  std::string Turn(const std::string& input, std::initializer_list<int32_t> order) {
    return Op("Transpose", {input, Const(Ints({std::ssize(order)}, order))});
  }

  // These take x as [batch, length, heads, depth], which is how a transformer has it.
  std::string Scores() {
    const std::string product =
        Op("BatchMatMulV2", {Turn(x, {0, 2, 1, 3}), Turn(Op("Sin", {x}), {0, 2, 3, 1})});
    return Op("RealDiv", {product, Number(1.5)});
  }
  std::string Attend(const std::string& weights) {
    return Turn(Op("BatchMatMulV2", {weights, Turn(Op("Cos", {x}), {0, 2, 1, 3})}), {0, 2, 1, 3});
  }
};

TEST_F(AttentionTest, IsOneOpAtAnySize) {
  const std::string y = Attend(Op("Softmax", {Scores()}));
  for (const int threads : {1, 2}) {
    options.threads = threads;
    for (const Shape& shape : {Shape{1, 1, 1, 1}, Shape{2, 37, 3, 5}, Shape{1, 200, 2, 64},
                               Shape{0, 4, 2, 3}, Shape{2, 0, 2, 3}, Shape{2, 4, 2, 0}}) {
      SCOPED_TRACE(ShapeText(shape));
      EXPECT_THAT(OpsFor({y}, RandomFloats(shape)),
                  testing::UnorderedElementsAre("Sin", "Cos", "_Attention"));
    }
  }
  EXPECT_THAT(OpsFor({y}, RandomFloats({1, 3, 2, 2}), "-attention"), Contains("Softmax"));
}

TEST_F(AttentionTest, AMaskBroadcastsEitherWay) {
  for (const Shape& mask : std::vector<Shape>{
           {}, {40}, {40, 1}, {40, 40}, {2, 1, 1, 40}, {1, 3, 40, 40}, {2, 3, 1, 1}}) {
    SCOPED_TRACE(ShapeText(mask));
    const std::string y = Attend(Op("Softmax", {Op("AddV2", {Weights(mask), Scores()})}));
    EXPECT_THAT(OpsFor({y}, RandomFloats({2, 40, 3, 8})), Contains("_Attention"));
  }
  const std::string y = Attend(Op("Softmax", {Op("AddV2", {Scores(), Weights({7})})}));
  EXPECT_THAT(Run({{x}, {y}}, {RandomFloats({2, 40, 3, 8})}), HasSubstr("Incompatible shapes"));
}

TEST_F(AttentionTest, AnErrorNamesTheNodeThatWouldHaveFailed) {
  const std::string masked = Op("AddV2", {Scores(), Weights({7})});
  EXPECT_THAT(Run({{x}, {Attend(Op("Softmax", {masked}))}}, {RandomFloats({2, 40, 3, 8})}),
              HasSubstr("node '" + masked + "': Incompatible shapes: [2,3,40,40] vs. [7]"));
}

TEST_F(AttentionTest, NothingOverflowsThatWouldNotInTheSeparateOps) {
  const std::string small = Op("Mul", {x, Number(1e-19F)});
  const std::string weights = Op("Softmax", {Op("BatchMatMulV2", {small, small})});
  const std::string y = Op("BatchMatMulV2", {weights, Const(Floats({2, 1}, {3e38F, 3e38F}))});
  EXPECT_THAT(OpsFor({y}, Floats({2, 2}, {1e20F, 1e20F, 1e20F, 1e20F})), Contains("_Attention"));
}

TEST_F(AttentionTest, GivesNansWhereTheSeparateOpsDo) {
  const float never = -HUGE_VALF;
  const std::string mask = Const(Floats({3, 3}, {0, never, 0, never, never, never, 0, 0, 0}));
  const std::string weights = Op("Softmax", {Op("AddV2", {Scores(), mask})});
  const std::string plain = Attend(weights);
  const std::string zeroed = Attend(Op("SelectV2", {Op("IsNan", {weights}), Number(0), weights}));
  Tensor feed = RandomFloats({2, 3, 2, 4});
  for (const float first : {0.5F, std::nanf(""), HUGE_VALF}) {
    feed.mutable_values<float>()[0] = first;
    EXPECT_THAT(OpsFor({plain}, feed), Contains("_Attention"));
    EXPECT_THAT(OpsFor({zeroed}, feed), Contains("_Attention"));
  }
}

TEST_F(AttentionTest, WeightsThatAreFetchedAreStillComputed) {
  const std::string scores = Scores();
  const std::string weights = Op("Softmax", {scores});
  const std::string y = Attend(weights);
  for (const std::string& inner : {scores, weights})
    EXPECT_THAT(OpsFor({y, inner}, RandomFloats({2, 5, 3, 4})), Contains("Softmax"));
}

}  // namespace
}  // namespace graphtap
