#include "tests/runtime/passes_fixture.h"

namespace graphtap {
namespace {

// Each test does some work between a transpose that puts channels first and one that undoes it.
class LayoutTest : public PassesTest {
 protected:
  std::string Sizes(std::initializer_list<int32_t> sizes) {
    return Const(Ints({std::ssize(sizes)}, sizes));
  }
  std::string Last(const std::string& input) {
    return Op("Transpose", {input, Sizes({0, 2, 3, 1})});
  }
  std::string Reshape(const std::string& input, std::initializer_list<int32_t> sizes) {
    return Op("Reshape", {input, Sizes(sizes)});
  }
  std::string Mean(const std::string& input) {
    return Op("Mean", {input, last_axis}, {{"keep_dims", true}});
  }

  const std::string last_axis = Sizes({2});
  const std::string first = Op("Transpose", {x, Sizes({0, 3, 1, 2})});
};

TEST_F(LayoutTest, PassesThroughAGroupNorm) {
  // Five groups cut through channels, which takes the general way.
  for (const int32_t groups : {1, 3, 24, 5}) {
    SCOPED_TRACE(groups);
    const std::string inner = Reshape(first, {2, groups, -1});
    const std::string centered = Op("Sub", {inner, Mean(inner)});
    const std::string variance = Mean(Op("Square", {centered}));
    const std::string normed =
        Op("Mul", {Op("Rsqrt", {Op("AddV2", {variance, Number(1e-5F)})}), centered});
    const std::string scaled =
        Op("AddV2", {Op("Mul", {normed, Weights({groups, 1})}), Weights({groups, 1})});
    const std::string y = Last(Reshape(scaled, {2, 24, 40, 33}));
    Tensor image = RandomFloats({2, 40, 33, 24});
    for (const float shift : {0.F, 30.F}) {
      options.threads = shift == 0 ? 1 : 2;
      for (float& value : image.mutable_values<float>()) value += shift;
      EXPECT_THAT(OpsFor({y}, image), ElementsAre("_ChannelsLastGroupNorm"));
    }
    image.mutable_values<float>()[5] = std::nanf("");
    EXPECT_THAT(OpsFor({y}, image), ElementsAre("_ChannelsLastGroupNorm"));
  }
}

TEST_F(LayoutTest, PassesThroughShuffles) {
  const auto turn = [&](const std::string& input, std::initializer_list<int32_t> order) {
    return Op("Transpose", {input, Sizes(order)});
  };
  const std::vector<std::string> shuffles = {
      Reshape(turn(Reshape(first, {-1, 2, 6, 4, 6}), {0, 2, 1, 3, 4}), {-1, 12, 4, 6}),
      Reshape(turn(Reshape(first, {-1, 3, 2, 2, 4, 6}), {0, 1, 4, 2, 5, 3}), {-1, 3, 8, 12}),
      Reshape(turn(Reshape(first, {-1, 12, 2, 2, 3, 2}), {0, 1, 3, 5, 2, 4}), {-1, 48, 2, 3}),
      Reshape(turn(Reshape(first, {-1, 8, 36}), {0, 2, 1}), {-1, 9, 4, 8})};
  for (const std::string& shuffled : shuffles) {
    for (const int64_t batch : {0, 1, 3}) {
      EXPECT_THAT(OpsFor({Last(shuffled)}, RandomFloats({batch, 4, 6, 12})),
                  ElementsAre("_ChannelsLastShuffle"));
    }
  }
}

TEST_F(LayoutTest, PassesThroughASqueezeAndExciteBlock) {
  const std::string pooled = Op("Mean", {first, Sizes({2, 3})});
  const std::string gates = Op("Sigmoid", {Op("MatMul", {pooled, Weights({20, 20})})});
  const std::string y = Last(Op("Mul", {first, Reshape(gates, {2, 20, 1, 1})}));
  // Only the gates are transposed.
  EXPECT_THAT(OpsFor({y}, RandomFloats({2, 7, 9, 20})), Contains("Transpose").Times(1));
}

TEST_F(LayoutTest, PassesThroughAConcatenationOfMostlyImages) {
  const std::string y =
      Last(Op("ConcatV2", {first, Op("Relu", {first}), Weights({2, 3, 7, 9}), Integer(1)}));
  EXPECT_THAT(OpsFor({y}, RandomFloats({2, 7, 9, 20})), Not(Contains("Transpose")));
}

}  // namespace
}  // namespace graphtap
