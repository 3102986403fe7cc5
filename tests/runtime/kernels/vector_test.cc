// The float kernels, in each instruction set, against the plain ones for double.

#include <hwy/targets.h>

#include "tests/runtime/random_tensors.h"

namespace graphtap {
namespace {

using Sizes = std::vector<int64_t>;

class VectorTest : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(, VectorTest, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

TEST_P(VectorTest, FunctionsAreAccurateOverTheirWholeRange) {
  Tensor x = RandomFloats({1001});
  const std::span<float> values = x.mutable_values<float>();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] *= std::pow(3.F, static_cast<float>(i % 12) - 6);
  std::ranges::copy(std::array{0.F, HUGE_VALF, -HUGE_VALF, std::nanf(""), 88.F, 89.F},
                    values.begin());
  for (const char* const op : {"Exp", "Tanh", "Sigmoid", "Erf", "Erfc", "Sqrt", "Rsqrt", "Relu",
                               "Relu6", "Elu", "LeakyRelu"}) {
    ExpectFloatsMatchDoubles(op, {x}, {}, 1e-6);
  }
  for (const char* const op : {"AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum"}) {
    ExpectFloatsMatchDoubles(op, {x, RandomFloats({3, 1})});
    ExpectFloatsMatchDoubles(op, {RandomFloats({3, 1001}), x});
  }
}

TEST_P(VectorTest, RowsOfAnyLength) {
  for (const int64_t columns : {1, 7, 16, 33, 1500}) {
    Tensor x = RandomFloats({40, columns});
    x.mutable_values<float>()[columns - 1] = std::nanf("");
    for (const char* const op : {"Softmax", "LogSoftmax"}) ExpectFloatsMatchDoubles(op, {x});
    for (const char* const op : {"Sum", "Mean", "Max", "Min"}) {
      for (const int32_t axis : {0, 1}) ExpectFloatsMatchDoubles(op, {x, Ints({}, {axis})});
    }
  }
}

TEST_P(VectorTest, ProductsOfAnySize) {
  for (const int64_t rows : {1, 2, 5, 7, 11, 30}) {
    for (const int64_t columns : {1, 17, 40, 64, 150}) {
      ExpectFloatsMatchDoubles("MatMul", {RandomFloats({rows, 19}), RandomFloats({19, columns})});
    }
  }
  ExpectFloatsMatchDoubles("MatMul", {RandomFloats({3, 0}), RandomFloats({0, 5})});
  ExpectFloatsMatchDoubles("MatMul", {RandomFloats({300, 50}), RandomFloats({260, 300})},
                           {{"transpose_a", true}, {"transpose_b", true}});
  ExpectFloatsMatchDoubles("BatchMatMulV2",
                           {RandomFloats({2, 1, 70, 64}), RandomFloats({3, 64, 70})});
}

TEST_P(VectorTest, Convolutions) {
  for (const int64_t stride : {1, 2}) {
    for (const int64_t size : {1, 3, 5}) {
      for (const char* const padding : {"SAME", "VALID"}) {
        const std::map<std::string, AttrValue> attrs = {{"strides", Sizes{1, stride, stride, 1}},
                                                        {"padding", std::string(padding)}};
        const Tensor image = RandomFloats({2, 13, 22, 36});
        ExpectFloatsMatchDoubles("Conv2D", {image, RandomFloats({size, size, 36, 40})}, attrs);
        ExpectFloatsMatchDoubles("Conv2D", {image, RandomFloats({size, size, 18, 6})}, attrs);
        ExpectFloatsMatchDoubles("DepthwiseConv2dNative",
                                 {image, RandomFloats({size, size, 36, 1})}, attrs);
        ExpectFloatsMatchDoubles("DepthwiseConv2dNative",
                                 {image, RandomFloats({size, size, 36, 2})}, attrs);
        ExpectFloatsMatchDoubles("DepthwiseConv2dNative",
                                 {RandomFloats({2, 5, 28, 32}), RandomFloats({size, size, 32, 1})},
                                 attrs);
        ExpectFloatsMatchDoubles(
            "Conv2D", {RandomFloats({2, 6, 131, 3}), RandomFloats({size, size, 3, 20})}, attrs);
        for (const char* const pooling : {"MaxPool", "AvgPool"}) {
          auto window = attrs;
          window["ksize"] = Sizes{1, size, 2, 1};
          ExpectFloatsMatchDoubles(pooling, {image}, window);
        }
      }
    }
  }
}

TEST_P(VectorTest, ANanReachesOnlyTheOutputsThatItsWindowsMake) {
  Tensor image = RandomFloats({1, 9, 7, 32});
  image.mutable_values<float>()[(4 * 7 + 3) * 32] = std::nanf("");
  ExpectFloatsMatchDoubles("Conv2D", {image, RandomFloats({3, 3, 32, 33})},
                           {{"strides", Sizes{1, 1, 1, 1}}, {"padding", std::string("SAME")}});
}

TEST(OneDnnTest, GradientsAndThreeDimensions) {
  const std::map<std::string, AttrValue> flat = {{"strides", Sizes{1, 2, 2, 1}},
                                                 {"padding", std::string("SAME")}};
  const Tensor gradient = RandomFloats({2, 4, 5, 20});
  ExpectFloatsMatchDoubles("Conv2DBackpropInput",
                           {Ints({4}, {2, 7, 10, 3}), RandomFloats({3, 2, 3, 20}), gradient}, flat);
  ExpectFloatsMatchDoubles("Conv2DBackpropFilter",
                           {RandomFloats({2, 7, 10, 3}), Ints({4}, {3, 2, 3, 20}), gradient}, flat);
  ExpectFloatsMatchDoubles("Conv3D", {RandomFloats({1, 5, 6, 7, 3}), RandomFloats({2, 3, 3, 3, 4})},
                           {{"strides", Sizes{1, 1, 2, 1, 1}}, {"padding", std::string("SAME")}});
}

}  // namespace
}  // namespace graphtap
