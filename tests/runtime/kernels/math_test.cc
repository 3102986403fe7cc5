#include "tests/runtime/random_tensors.h"

namespace graphtap {
namespace {

using Sizes = std::vector<int64_t>;

TEST(DivisionTest, RoundsAsItsNameSays) {
  const std::vector<Tensor> pairs = {Ints({4}, {7, -7, 7, -7}), Ints({4}, {2, 2, -2, -2})};
  EXPECT_EQ(RunOp("FloorDiv", pairs), "int32[4] [3 -4 -4 3]");
  EXPECT_EQ(RunOp("FloorMod", pairs), "int32[4] [1 1 -1 -1]");
  EXPECT_EQ(RunOp("TruncateDiv", pairs), "int32[4] [3 -3 -3 3]");
  EXPECT_EQ(RunOp("TruncateMod", pairs), "int32[4] [1 -1 1 -1]");
  EXPECT_EQ(RunOp("DivNoNan", {Floats({2}, {1, 1}), Floats({2}, {0, 4})}), "float[2] [0 0.25]");
}

TEST(DivisionTest, IntegersNeverTrap) {
  const Tensor lowest = Ints({}, {std::numeric_limits<int32_t>::min()});
  for (const char* const op : {"Div", "FloorDiv", "TruncateDiv", "Mod", "FloorMod"}) {
    EXPECT_THAT(RunOp(op, {lowest, Ints({}, {0})}),
                HasSubstr("Integer division by zero (at node 'n'"));
    EXPECT_THAT(RunOp(op, {lowest, Ints({}, {-1})}),
                testing::AnyOf("int32[] -2147483648", "int32[] 0"));
  }
}

TEST(ElementwiseTest, PowersShiftsAndRounding) {
  EXPECT_EQ(RunOp("Pow", {Ints({3}, {2, -3, 0}), Ints({3}, {10, 3, 0})}), "int32[3] [1024 -27 1]");
  EXPECT_THAT(RunOp("Pow", {Ints({}, {2}), Ints({}, {-1})}), HasSubstr("negative integer powers"));
  EXPECT_EQ(RunOp("RightShift", {Ints({2}, {-8, 8}), Ints({2}, {99, -1})}), "int32[2] [-1 8]");
  EXPECT_EQ(RunOp("Round", {Floats({3}, {0.5, 1.5, -2.5})}), "float[3] [0 2 -2]");
  EXPECT_EQ(RunOp("Softplus", {Floats({2}, {200, -200})}), "float[2] [200 0]");
}

TEST(SelectTest, AVectorChoosesRowsAndV2Broadcasts) {
  const std::vector<Tensor> inputs = {Tensor::Of<bool>({2}, {true, false}),
                                      Ints({2, 2}, {1, 2, 3, 4}), Ints({2, 2}, {5, 6, 7, 8})};
  EXPECT_EQ(RunOp("Select", inputs), "int32[2,2] [[1 2]\n [7 8]]");
  EXPECT_EQ(RunOp("SelectV2", inputs), "int32[2,2] [[1 6]\n [3 8]]");
  EXPECT_EQ(RunOp("ClipByValue", {Ints({3}, {-5, 2, 9}), Ints({}, {0}), Ints({}, {3})}),
            "int32[3] [0 2 3]");
}

TEST(ScanTest, RunningTotalsAndPlaces) {
  const std::vector<Tensor> inputs = {Ints({4}, {1, 4, 4, 2}), Ints({}, {-1})};
  EXPECT_EQ(RunOp("Cumsum", inputs), "int32[4] [1 5 9 11]");
  EXPECT_EQ(RunOp("Cumprod", inputs, {{"exclusive", true}, {"reverse", true}}),
            "int32[4] [32 8 2 1]");
  EXPECT_EQ(RunOp("ArgMax", inputs), "int64[] 1");
  EXPECT_THAT(RunOp("ArgMin", {Ints({0}, {}), Ints({}, {0})}), HasSubstr("is empty"));
}

// The values are TensorFlow's.
TEST(ShortFloatTest, SumsRoundAndOverflowWhereTensorFlowsDo) {
  const auto halves = [](std::initializer_list<float> values) {
    return Must(CastTo(Floats({std::ssize(values)}, values), DType::kHalf));
  };
  const Tensor axis = Ints({}, {0});
  const Tensor ids = Ints({3}, {0, 0, 0});
  const Tensor terms = halves({2048, 1, 1});
  ExpectNear(Evaluate("Cumsum", {terms, axis}), Floats({3}, {2048, 2048, 2048}), 0);
  ExpectNear(Evaluate("SegmentSum", {terms, ids}), Floats({1}, {2048}), 0);
  ExpectNear(Evaluate("SparseSegmentSum", {terms, Ints({3}, {0, 1, 2}), ids}), Floats({1}, {2050}),
             0);
  ExpectNear(Evaluate("L2Loss", {halves({300})}), Float(INFINITY));
  ExpectNear(Evaluate("Mean", {halves({60000, 60000}), axis}), Float(INFINITY));
  ExpectNear(Evaluate("Mean", {Floats({2, 1}, {-3e38, -3e38}), axis}), Floats({1}, {-INFINITY}));
  ExpectNear(Evaluate("Mean", {halves({30000, 30016}), axis}), Float(30008), 1e-3);
}

TEST(FourierTest, ARealSignalGoesThereAndBack) {
  const Tensor spectrum = Evaluate("RFFT", {Floats({4}, {1, 2, 0, -1}), Ints({1}, {4})});
  ExpectNear(Evaluate("Real", {spectrum}), Floats({3}, {2, 1, 0}));
  ExpectNear(Evaluate("Imag", {spectrum}), Floats({3}, {0, -3, 0}));
  ExpectNear(Evaluate("IRFFT", {spectrum, Ints({1}, {4})}), Floats({4}, {1, 2, 0, -1}));
}

TEST(EinsumTest, DiagonalsSumsAndBatches) {
  const Tensor square = Ints({2, 2}, {1, 2, 3, 4});
  const auto einsum = [](const char* equation, const std::vector<Tensor>& inputs) {
    return RunOp("Einsum", inputs, {{"equation", std::string(equation)}});
  };
  EXPECT_EQ(einsum("ii->", {square}), "int32[] 5");
  EXPECT_EQ(einsum("i->ii", {Ints({2}, {1, 2})}), "int32[2,2] [[1 0]\n [0 2]]");
  EXPECT_EQ(einsum("ij,jk->ki", {square, square}), "int32[2,2] [[7 15]\n [10 22]]");
  EXPECT_EQ(einsum("...j,...j->...", {square, Ints({2}, {1, 10})}), "int32[2] [21 43]");
  EXPECT_THAT(einsum("ij,j->i", {square, Ints({3}, {1, 2, 3})}), HasSubstr("label 'j'"));
}

TEST(WindowTest, AMaximumMayRunOverTheDepth) {
  const auto pool = [](int64_t size) {
    const Sizes window = {1, 1, 1, size};
    return RunOp("MaxPool", {Floats({1, 1, 2, 4}, {1, 2, 4, 3, 8, 7, 5, 6})},
                 {{"ksize", window}, {"strides", window}, {"padding", std::string("VALID")}});
  };
  EXPECT_EQ(pool(2), "float[1,1,2,2] [[[[2 4]\n   [8 6]]]]");
  EXPECT_THAT(pool(3), HasSubstr("must divide it evenly"));
}

TEST(GradientTest, ShapesMustBeEqual) {
  EXPECT_EQ(RunOp("ReluGrad", {Floats({2}, {3, 4}), Floats({2}, {-1, 1})}), "float[2] [0 4]");
  EXPECT_THAT(RunOp("ReluGrad", {Floats({2}, {3, 4}), Float(1)}), HasSubstr("[2] vs. []"));
}

TEST(WindowTest, PaddingAndStrides) {
  const Tensor image = Floats({1, 1, 5, 1}, {1, 2, 3, 4, 5});
  std::map<std::string, AttrValue> attrs = {{"strides", Sizes{1, 1, 2, 1}},
                                            {"padding", std::string("SAME")}};
  const auto row = [](std::initializer_list<float> values) {
    return Floats({1, 1, std::ssize(values), 1}, values);
  };
  const Tensor filter = Floats({1, 2, 1, 1}, {1, 10});
  ExpectNear(Evaluate("Conv2D", {image, filter}, attrs), row({21, 43, 5}));
  ExpectNear(
      Evaluate("Conv2DBackpropInput", {Ints({4}, {1, 1, 5, 1}), filter, row({1, 2, 3})}, attrs),
      row({1, 10, 2, 20, 3}));
  EXPECT_THAT(RunOp("Conv2D", {image, RandomFloats({1, 1, 2, 1})}, attrs),
              HasSubstr("evenly divisible by filter depth: 1 vs 2"));
  attrs["ksize"] = Sizes{1, 1, 2, 1};
  ExpectNear(Evaluate("MaxPool", {image}, attrs), row({2, 4, 5}));
  ExpectNear(Evaluate("AvgPool", {image}, attrs), row({1.5, 3.5, 5}));
  ExpectNear(Evaluate("MaxPoolGrad", {image, row({2, 4, 5}), row({1, 2, 3})}, attrs),
             row({0, 1, 0, 2, 3}));
  ExpectNear(Evaluate("AvgPoolGrad", {Ints({4}, {1, 1, 5, 1}), row({2, 4, 6})}, attrs),
             row({1, 1, 2, 2, 6}));
}

TEST(NormalizationTest, ABatchNormInTrainingReportsTheUnbiasedVariance) {
  const Tensor none = Floats({0}, {});
  EXPECT_THAT(
      RunOp("FusedBatchNorm",
            {Floats({2, 1, 1, 1}, {1, 5}), Floats({1}, {2}), Floats({1}, {10}), none, none},
            {{"epsilon", 0.F}}),
      testing::EndsWith("[[[12]]]]; float[1] [3]; float[1] [8]; float[1] [3]; float[1] [4]"));
  ExpectNear(Evaluate("LRN", {Floats({1, 1, 1, 2}, {3, 4})}, {{"bias", 0.F}}),
             Floats({1, 1, 1, 2}, {0.6F, 0.8F}));
}

TEST(LossTest, CrossEntropy) {
  const Tensor logits = Floats({1, 2}, {3, 3});
  ExpectNear(Evaluate("SoftmaxCrossEntropyWithLogits", {logits, Floats({1, 2}, {0, 1})}),
             Floats({1}, {std::log(2.F)}));
  EXPECT_THAT(RunOp("SparseSoftmaxCrossEntropyWithLogits", {logits, Ints({1}, {1})}),
              HasSubstr("[[0.5 -0.5]]"));
  EXPECT_THAT(RunOp("SparseSoftmaxCrossEntropyWithLogits", {logits, Ints({1}, {2})}),
              HasSubstr("outside the valid range of [0, 2)"));
}

}  // namespace
}  // namespace graphtap
