// Values that are not plain tensors: sequences, optionals, maps and narrow types.

#include "tests/runtime/onnx/onnx_fixture.h"

namespace graphtap {
namespace {

TEST_F(OnnxTest, ASequenceIsFedAndFetchedAsAStack) {
  SetInputType("sequence_type { elem_type { tensor_type { elem_type: 1 } } }");
  Numbers("first", {0});
  Numbers("far", {-3});
  const std::string negate =
      "g { input { name: 'a' } " + OnnxNode("Neg", "a", "b") + "output { name: 'b' } }";
  Add(OnnxNode("SequenceAt", "x first", "head") + OnnxNode("SequenceErase", "x first", "tail") +
      OnnxNode("SequenceMap", "tail", "negated", {{"body", negate}}) +
      OnnxNode("SequenceInsert", "negated head first", "y") + "output { name: 'y' }");
  const Tensor x = Floats({2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(Run("y", x), "float[2,2] [[1 2]\n [-3 -4]]");
  EXPECT_EQ(Must(Load()).signatures.at("serving_default").outputs.at("y").dtype, DType::kFloat);
  EXPECT_EQ(Apply("SequenceLength", "y", x), "int64[] 2");
  EXPECT_EQ(Apply("ConcatFromSequence", "y", x, {{"axis", "i: -1"}}), "float[4] [1 2 -3 -4]");
  EXPECT_THAT(Apply("SequenceAt", "x far", x), HasSubstr("of 2 tensor(s) has no position -3"));
  Add(OnnxNode("SequenceEmpty", "", "none"));
  EXPECT_THAT(Apply("ConcatFromSequence", "none", x, {{"axis", "i: 0"}}), HasSubstr("is empty"));
}

TEST_F(OnnxTest, AnOptionalInputMayBeLeftOut) {
  Add("input { name: 'maybe' type { optional_type { elem_type { tensor_type { elem_type: 1 } } } } "
      "}");
  const std::string add = "g { " + OnnxNode("OptionalGetElement", "maybe", "v") +
                          OnnxNode("Add", "x v", "sum") + "output { name: 'sum' } }";
  Add(OnnxNode("OptionalHasElement", "maybe", "has") +
      OnnxNode("If", "has", "y",
               {{"then_branch", add}, {"else_branch", "g { output { name: 'x' } }"}}));
  EXPECT_THAT(Must(Load()).signatures.at("serving_default").optional_inputs,
              ElementsAre(testing::Key("maybe")));
  EXPECT_EQ(Run("y", Float(1)), "float[] 1");
  const auto plan = Must(Session(Must(Import())).Prepare({{"x", "maybe"}, {"y"}}));
  EXPECT_EQ(Show(Must(plan->Run(std::array{Float(1), Float(2)}))[0]), "float[] 3");
}

TEST_F(OnnxTest, AMapIsFedAsKeysAndValues) {
  SetInputType("map_type { key_type: 7 value_type { tensor_type { elem_type: 1 } } }");
  Add(OnnxNode("ai.onnx.ml.DictVectorizer", "x", "row", {{"int64_vocabulary", "ints: [5, 9, 2]"}}) +
      OnnxNode("ai.onnx.ml.CastMap", "x", "sorted", {{"cast_to", "s: 'TO_INT64'"}}));
  const auto plan =
      Must(Session(Must(Import())).Prepare({{"x.keys", "x.values"}, {"row", "sorted"}}));
  const auto results =
      Must(plan->Run(std::array{Tensor::Of<int64_t>({3}, {7, 2, 5}), Floats({3}, {1, 2, 3})}));
  EXPECT_EQ(Show(results[0]), "float[1,3] [[3 0 2]]");
  EXPECT_EQ(Show(results[1]), "int64[1,3] [[2 3 1]]");
}

TEST_F(OnnxTest, AZipMapIsAMatrixWithLabels) {
  Add(OnnxNode("ai.onnx.ml.ZipMap", "x", "y", {{"classlabels_strings", "strings: ['no', 'yes']"}}) +
      "output { name: 'y' }");
  const SignatureTensor output = Must(Load()).signatures.at("serving_default").outputs.at("y");
  EXPECT_THAT(output.labels, ElementsAre("no", "yes"));
  EXPECT_EQ(output.shape.ToString(), "[?,2]");
  EXPECT_EQ(Run("y", Floats({2}, {0.25, 0.75})), "float[1,2] [[0.25 0.75]]");
  EXPECT_THAT(Run("y", Floats({3}, {1, 2, 3})), HasSubstr("op ZipMap"));
}

TEST_F(OnnxTest, NarrowTypesAreUnpackedAndRounded) {
  Add(R"(initializer { name: 'int4' data_type: 22 dims: 3 raw_data: '\xf7\x08' }
         initializer { name: 'e4m3' data_type: 17 dims: 4 int32_data: [0x38, 0x01, 0xfe, 0x7f] }
         initializer { name: 'zero' data_type: 22 int32_data: 0 })");
  Weights("half", Float(0.5));
  EXPECT_EQ(Apply("DequantizeLinear", "int4 half", Float(0)), "float[3] [3.5 -0.5 -4]");
  ExpectNear(Must(Fetch("e4m3", Float(0))), Floats({4}, {1, 0x1p-9, -448, NAN}));
  EXPECT_EQ(Apply("QuantizeLinear", "x half zero", Floats({3}, {-9, 1.25, 9})), "int8[3] [-8 2 7]");
  EXPECT_EQ(Apply("CastLike", "x e4m3", Floats({3}, {1.0625, 19, 1e9})), "float[3] [1 20 448]");
}

}  // namespace
}  // namespace graphtap
