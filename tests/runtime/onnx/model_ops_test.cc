// The ops of trees, quantized layers, attention, text, signals and detectors.

#include <hwy/targets.h>

#include "graphtap/runtime/taps.h"
#include "tests/runtime/onnx/onnx_fixture.h"

namespace graphtap {
namespace {

// One question, whose answers have the weights `yes` and `no`.
std::map<std::string, std::string> Stump(const std::string& prefix, const std::string& mode,
                                         float yes, float no) {
  return {{"nodes_treeids", "ints: [0, 0, 0]"},
          {"nodes_nodeids", "ints: [0, 1, 2]"},
          {"nodes_featureids", "ints: [0, 0, 0]"},
          {"nodes_values", "floats: [1, 0, 0]"},
          {"nodes_modes", "strings: ['BRANCH_" + mode + "', 'LEAF', 'LEAF']"},
          {"nodes_truenodeids", "ints: [1, 0, 0]"},
          {"nodes_falsenodeids", "ints: [2, 0, 0]"},
          {prefix + "_treeids", "ints: [0, 0]"},
          {prefix + "_nodeids", "ints: [1, 2]"},
          {prefix + "_ids", "ints: [0, 0]"},
          {prefix + "_weights", absl::StrCat("floats: [", yes, ", ", no, "]")}};
}

TEST_F(OnnxTest, ATreeAsksEachQuestionOfEdgesAndOfNan) {
  const Tensor x = Floats(
      {6, 1}, {-INFINITY, std::nextafter(1.F, 0.F), 1, std::nextafter(1.F, 2.F), INFINITY, NAN});
  for (const auto& [mode, answers] : std::map<std::string, std::string>{{"LEQ", "111000"},
                                                                        {"LT", "110000"},
                                                                        {"GTE", "001110"},
                                                                        {"GT", "000110"},
                                                                        {"EQ", "001000"},
                                                                        {"NEQ", "110111"}}) {
    for (const int nan_is_true : {0, 1}) {
      auto tree = Stump("target", mode, 1, 0);
      tree["nodes_missing_value_tracks_true"] = absl::StrCat("ints: [", nan_is_true, ", 0, 0]");
      const std::string name = absl::StrCat(mode, nan_is_true);
      Add(OnnxNode("ai.onnx.ml.TreeEnsembleRegressor", "x", name, tree));
      const Tensor scores = Must(Fetch(name, x));
      std::string got;
      for (const float score : scores.values<float>()) absl::StrAppend(&got, score);
      EXPECT_EQ(got, nan_is_true == 1 ? answers.substr(0, 5) + "1" : answers) << name;
    }
  }
}

// scikit-learn's forests of two classes score only the second. ONNX Runtime 1.26.0 gives them
// negative probabilities, and its reference evaluator gives these.
TEST_F(OnnxTest, AForestOfTwoClassesGivesProbabilities) {
  auto tree = Stump("class", "LEQ", 0.25, 1);
  tree["classlabels_strings"] = "strings: ['ham', 'spam']";
  Add(OnnxNode("ai.onnx.ml.TreeEnsembleClassifier", "x", "label chances", tree));
  const Tensor x = Floats({2, 1}, {0, 2});
  EXPECT_EQ(Run("chances", x), "float[2,2] [[0.75 0.25]\n [0 1]]");
  EXPECT_THAT(Must(Fetch("label", x)).values<std::string>(), ElementsAre("ham", "spam"));
}

TEST_F(OnnxTest, ABrokenTreeIsRefused) {
  const auto apply = [&](const char* attribute, const char* value) {
    auto tree = Stump("target", "LEQ", 1, 0);
    tree[attribute] = value;
    return Apply("ai.onnx.ml.TreeEnsembleRegressor", "x", Floats({1, 1}, {0}), tree);
  };
  EXPECT_THAT(apply("nodes_truenodeids", "ints: [0, 0, 0]"), HasSubstr("a tree has a cycle"));
  EXPECT_THAT(apply("nodes_truenodeids", "ints: [7, 0, 0]"), HasSubstr("that does not exist"));
  EXPECT_THAT(apply("target_ids", "ints: [0, 1]"), HasSubstr("that does not exist"));
  EXPECT_THAT(apply("nodes_featureids", "ints: [3, 0, 0]"),
              HasSubstr("rows of 4 feature(s), not [1,1]"));
}

// With AVX2, a depth of 400 is multiplied in bytes if few of its weights are large.
TEST(IntegerProductTest, IsExactOnEveryPath) {
  std::mt19937 random(1);
  const auto draw = [&](DType dtype, const Shape& shape, int low, int high) {
    Tensor tensor = Must(Tensor::Allocate(DType::kInt32, shape));
    for (int32_t& x : tensor.mutable_values<int32_t>())
      x = random() % 2 == 0 ? high : std::uniform_int_distribution(low, high)(random);
    return Must(CastTo(tensor, dtype));
  };
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const auto& [depth, largest] :
         {std::pair(37, 63), {37, 127}, {400, 63}, {400, 127}, {2101, 63}}) {
      SCOPED_TRACE(absl::StrCat("target ", target, ", depth ", depth, ", weights to ", largest));
      const Tensor left = draw(DType::kUint8, {13, depth}, 0, 255);
      Tensor right = draw(DType::kInt8, {depth, 35}, -largest - 1, largest);
      for (int64_t at = 0; at + 35 < right.size(); at += 997)
        right.mutable_values<int8_t>()[at] = right.mutable_values<int8_t>()[at + 35] =
            at % 2 == 0 ? INT8_MAX : INT8_MIN;
      GraphBuilder builder;
      builder.Add({"y",
                   "_IntegerMatMul",
                   {builder.Placeholder("x", DType::kUint8), builder.Const("w", right),
                    builder.Const("a", Tensor::Scalar<uint8_t>(9)),
                    builder.Const("b", Tensor::Scalar<int8_t>(0))}});
      const Tensor got =
          Must(Must(Session(Must(builder.Build())).Prepare({{"x"}, {"y"}}))->Run({&left, 1}))[0];
      std::vector<int32_t> wanted(got.size());
      for (int64_t i = 0; i < got.size() * depth; ++i) {
        const int64_t at = i / depth;
        wanted[at] += (left.values<uint8_t>()[at / 35 * depth + i % depth] - 9) *
                      right.values<int8_t>()[i % depth * 35 + at % 35];
      }
      EXPECT_TRUE(std::ranges::equal(got.values<int32_t>(), wanted));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST_F(OnnxTest, AQuantizedLayerGivesTheSameWithItsScaleAndBiasFused) {
  Weights("w", RandomFloats({12, 19}));
  Weights("bias", RandomFloats({19}));
  Add(OnnxNode("DynamicQuantizeLinear", "w", "wq w_scale w_zero") +
      OnnxNode("DynamicQuantizeLinear", "x", "q scale zero") +
      OnnxNode("MatMulInteger", "q wq zero w_zero", "sums") +
      OnnxNode("Cast", "sums", "reals", {{"to", "i: 1"}}));
  const Tensor x = RandomFloats({5, 12});
  for (const Shape& shape : {Shape{}, Shape{19}, Shape{5, 1}, Shape{2, 1, 19}}) {
    const std::string name = ShapeText(shape);
    Weights("factor" + name, RandomFloats(shape));
    Add(OnnxNode("Mul", "reals factor" + name, "scaled" + name) +
        OnnxNode("Add", "bias scaled" + name, "shifted" + name) +
        OnnxNode("Relu", "shifted" + name, "y" + name));
    options.disabled_passes = {};
    const Tensor fused = Must(Fetch("y" + name, x));
    options.disabled_passes = {Pass::kInt8};
    ExpectNear(fused, Must(Fetch("y" + name, x)));
  }
}

TEST_F(OnnxTest, AnAttributeOfAnotherKindIsNotReadAsZero) {
  EXPECT_THAT(Apply("LeakyRelu", "x", Float(-1), {{"alpha", "i: 2"}}),
              HasSubstr("the attribute 'alpha' must be a float"));
}

TEST_F(OnnxTest, DynamicQuantizationDoesNotHideANan) {
  Add(OnnxNode("DynamicQuantizeLinear", "x", "q scale zero") +
      OnnxNode("DequantizeLinear", "q scale zero", "y"));
  EXPECT_EQ(Run("q", Floats({6}, {0, 2, -3, -2.5, 1.34, 0.5})), "uint8[6] [153 255 0 26 221 179]");
  ExpectNear(Must(Fetch("y", Floats({2}, {1, NAN}))), Floats({2}, {NAN, NAN}));
}

// With equal keys, each position gets the mean of the values that it may see.
TEST_F(OnnxTest, AttentionSharesItsKeysAndSeesOnlyThePast) {
  Weights("q", RandomFloats({1, 3, 2}));
  Weights("k", Floats({1, 3, 1}, {1, 1, 1}));
  Add(OnnxNode("Attention", "q k x", "y",
               {{"q_num_heads", "i: 2"}, {"kv_num_heads", "i: 1"}, {"is_causal", "i: 1"}}));
  ExpectNear(Must(Fetch("y", Floats({1, 3, 1}, {2, 4, 9}))), Floats({1, 3, 2}, {2, 2, 3, 3, 5, 5}));
}

TEST_F(OnnxTest, WordsAreFilteredAndCounted) {
  SetInputType("tensor_type { elem_type: 8 }");
  Add(OnnxNode("com.microsoft.Tokenizer", "x", "words",
               {{"tokenexp", "s: '[A-Za-z]+'"}, {"mincharnum", "i: 2"}}) +
      OnnxNode("StringNormalizer", "words", "kept",
               {{"stopwords", "strings: 'the'"}, {"case_change_action", "s: 'LOWER'"}}));
  EXPECT_EQ(
      Apply("TfIdfVectorizer", "kept", Tensor::Of<std::string>({1}, {"Good, THE good a film!"}),
            {{"mode", "s: 'TF'"},
             {"max_gram_length", "i: 2"},
             {"pool_strings", "strings: ['good', 'the', 'good', 'film']"},
             {"ngram_counts", "ints: [0, 2]"},
             {"ngram_indexes", "ints: [0, 1, 2]"}}),
      "float[1,3] [[2 0 1]]");
}

TEST_F(OnnxTest, AGridReadsBetweenPixelsAndKeepsItsOwnNan) {
  Weights("image", Floats({1, 1, 1, 2}, {2, 4}));
  Add(OnnxNode("GridSample", "image x", "y"));
  ExpectNear(Must(Fetch("y", Floats({1, 1, 4, 2}, {0, 0, 1, 0, 1e30, 0, NAN, 0}))),
             Floats({1, 1, 1, 4}, {3, 2, 0, NAN}));
}

TEST_F(OnnxTest, RandomOpsDrawFromTheirDistributions) {
  Add(OnnxNode("RandomNormalLike", "x", "normal",
               {{"mean", "f: 5"}, {"scale", "f: 2"}, {"seed", "f: 0"}}) +
      OnnxNode("RandomUniform", "", "uniform",
               {{"low", "f: 2"}, {"high", "f: 8"}, {"shape", "ints: 10000"}, {"seed", "f: 1"}}) +
      OnnxNode("Bernoulli", "x", "coins", {{"seed", "f: 2"}}));
  Tensor x = RandomFloats({10'000});
  std::ranges::fill(x.mutable_values<float>(), 0.2F);
  for (const auto& [name, mean, deviation] :
       {std::tuple("normal", 5.0, 2.0), {"uniform", 5, std::sqrt(3)}, {"coins", 0.2, 0.4}}) {
    const Statistics drawn = Statistics::Of(Must(Fetch(name, x)));
    EXPECT_NEAR(drawn.mean, mean, deviation / 20) << name;
    EXPECT_NEAR(drawn.deviation(), deviation, deviation / 20) << name;
    EXPECT_EQ(Statistics::Of(Must(Fetch(name, x))).mean, drawn.mean) << name;
  }
}

TEST_F(OnnxTest, AnImageIsDecodedInTheOrderAsked) {
  SetInputType("tensor_type { elem_type: 2 }");
  const std::string png = Evaluate("EncodePng", {Tensor::Of<uint8_t>({1, 1, 3}, {10, 20, 200})})
                              .values<std::string>()[0];
  Tensor bytes = Must(Tensor::Allocate(DType::kUint8, {std::ssize(png)}));
  std::ranges::copy(png, bytes.mutable_data());
  EXPECT_EQ(Apply("ImageDecoder", "x", bytes, {{"pixel_format", "s: 'BGR'"}}),
            "uint8[1,1,3] [[[200 20 10]]]");
  EXPECT_EQ(Apply("ImageDecoder", "x", bytes, {{"pixel_format", "s: 'Grayscale'"}}),
            "uint8[1,1,1] [[[38]]]");
}

}  // namespace
}  // namespace graphtap
