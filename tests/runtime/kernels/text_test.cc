// Expected values follow TensorFlow 2.19.

#include "graphtap/proto/example.pb.h"
#include "runtime/kernels/text/hashes.h"
#include "tests/runtime/run_graph.h"

namespace graphtap {
namespace {

using std::string_literals::operator""s;

Tensor Texts(std::initializer_list<std::string> texts) {
  return Tensor::Of({std::ssize(texts)}, texts);
}
Tensor Longs(Shape shape, std::initializer_list<int64_t> values) {
  return Tensor::Of(std::move(shape), values);
}
std::string ShowAll(std::initializer_list<Tensor> tensors) {
  std::string text;
  for (const Tensor& tensor : tensors)
    absl::StrAppend(&text, text.empty() ? "" : "; ", Show(tensor));
  return text;
}

TEST(TextOpsTest, JoinsInTheOrderOfTheAxes) {
  const Tensor square = Texts({"a", "b", "c", "d"}).Reshaped({2, 2});
  EXPECT_EQ(RunOp("ReduceJoin", {square, Ints({2}, {0, 1})}), Show(Text("acbd")));
  EXPECT_EQ(RunOp("ReduceJoin", {square, Ints({2}, {-1, 0})}), Show(Text("abcd")));
  EXPECT_EQ(RunOp("StringJoin", {Texts({"a", "b"}), Text("x")}, {{"separator", "-"s}}),
            Show(Texts({"a-x", "b-x"})));
}

TEST(TextOpsTest, ConvertsNumbers) {
  EXPECT_EQ(RunOp("AsString", {Floats({}, {1.5})}), Show(Text("1.500000")));
  EXPECT_EQ(RunOp("AsString", {Ints({}, {-7})}, {{"width", int64_t{4}}, {"fill", "0"s}}),
            Show(Text("-007")));
  EXPECT_THAT(RunOp("AsString", {Ints({}, {7})}, {{"fill", "n"s}}), HasSubstr("not supported"));
  EXPECT_EQ(RunOp("StringToNumber", {Texts({" 1e3", "-2"})}), "float[2] [1000 -2]");
  EXPECT_THAT(RunOp("StringToNumber", {Text("1.5")}, {{"out_type", DType::kInt32}}),
              HasSubstr("could not correctly convert string: 1.5"));
  EXPECT_EQ(
      RunOp("DecodeRaw", {Text("\1\2")}, {{"out_type", DType::kInt16}, {"little_endian", false}}),
      "int16[1] [258]");
  EXPECT_EQ(RunOp("EncodeBase64", {Text("a")}, {{"pad", true}}), Show(Text("YQ==")));
}

TEST(TextOpsTest, CountsBytesOrCharacters) {
  const std::map<std::string, AttrValue> characters = {{"unit", "UTF8_CHAR"s}};
  EXPECT_EQ(RunOp("StringLength", {Text("né")}), "int32[] 3");
  EXPECT_EQ(RunOp("StringLength", {Text("né")}, characters), "int32[] 2");
  EXPECT_EQ(RunOp("Substr", {Text("néon"), Ints({}, {-3}), Ints({}, {2})}, characters),
            Show(Text("éo")));
  EXPECT_THAT(RunOp("Substr", {Text("ab"), Ints({}, {3}), Ints({}, {1})}),
              HasSubstr("out of range"));
  EXPECT_EQ(RunOp("StringUpper", {Text("aß")}, {{"encoding", "utf-8"s}}), Show(Text("ASS")));
  EXPECT_EQ(RunOp("UnicodeDecode", {Text("é\xff")}, {{"input_encoding", "UTF-8"s}}),
            "int64[2] [0 2]; int32[2] [233 65533]");
}

TEST(TextOpsTest, MakesTokensAndGrams) {
  EXPECT_EQ(RunOp("StringSplitV2", {Texts({" a  b c", ""}), Text("")}, {{"maxsplit", int64_t{1}}}),
            ShowAll({Longs({2, 2}, {0, 0, 0, 1}), Texts({"a", "b c"}), Longs({2}, {2, 2})}));
  EXPECT_EQ(RunOp("StaticRegexReplace", {Text("a1b22")}, {{"pattern", "\\d+"s}, {"rewrite", "#"s}}),
            Show(Text("a#b#")));
  const auto grams = [](int64_t width) {
    return RunOp("StringNGrams", {Texts({"a", "b"}), Longs({2}, {0, 2})},
                 {{"separator", " "s},
                  {"ngram_widths", std::vector{width}},
                  {"left_pad", "^"s},
                  {"right_pad", "$"s},
                  {"pad_width", int64_t{-1}},
                  {"preserve_short_sequences", false}});
  };
  EXPECT_EQ(grams(2), ShowAll({Texts({"^ a", "a b", "b $"}), Longs({2}, {0, 3})}));
  EXPECT_THAT(grams(INT32_MAX), HasSubstr("RESOURCE_EXHAUSTED"));
}

TEST(TextOpsTest, HashesAsTensorFlowDoes) {
  const Tensor words = Texts({"Hello", "TensorFlow", "2.x"});
  const std::map<std::string, AttrValue> three = {{"num_buckets", int64_t{3}}};
  EXPECT_EQ(RunOp("StringToHashBucket", {words}, three), "int64[3] [2 0 1]");
  EXPECT_EQ(RunOp("StringToHashBucketFast", {words}, three), "int64[3] [0 2 2]");
  EXPECT_EQ(RunOp("StringToHashBucketStrong", {Texts({"Hello", "TF"})},
                  {{"num_buckets", int64_t{3}}, {"key", std::vector<int64_t>{1, 2}}}),
            "int64[2] [2 0]");
}

// The sums are those of Google's FarmHash and HighwayHash libraries, which TensorFlow uses.
TEST(TextOpsTest, HashesTextOfEveryLengthAsTensorFlowDoes) {
  std::string text;
  uint64_t farm_sum = 0;
  uint64_t sip_sum = 0;
  for (int size = 0; size <= 300; ++size) {
    farm_sum = farm_sum * 31 + FarmHash(text);
    sip_sum = sip_sum * 31 + SipHash({1, 2}, text);
    text += static_cast<char>(size * 37);
  }
  EXPECT_EQ(farm_sum, 0xfeab565bf2319363);
  EXPECT_EQ(sip_sum, 0x604807d457b2b70e);
}

TEST(TextOpsTest, CrossesEveryValueOfARow) {
  EXPECT_EQ(
      RunOp("SparseCrossV2", {Texts({"a", "b"}).Reshaped({1, 2}), Longs({1, 1}, {7}), Text("+")},
            {{"N", int64_t{0}},
             {"sparse_types", std::vector<DType>()},
             {"dense_types", std::vector{DType::kString, DType::kInt64}}}),
      ShowAll({Longs({2, 2}, {0, 0, 0, 1}), Texts({"a+7", "b+7"}), Longs({2}, {1, 2})}));
}

TEST(TextOpsTest, ParsesExamples) {
  proto::Example example;
  auto& entry = *example.mutable_features()->add_feature();
  entry.set_key("x");
  for (const int value : {5, 6}) entry.mutable_value()->mutable_int64_list()->add_value(value);
  const auto parse = [&](const Shape& shape, const Tensor& fallback) {
    const std::vector longs = {DType::kInt64};
    const Tensor key = Texts({"x"});
    return RunOp("ParseExampleV2",
                 {Texts({"", example.SerializeAsString()}), Texts({}), key, key, key, fallback},
                 {{"num_sparse", int64_t{1}},
                  {"sparse_types", longs},
                  {"ragged_value_types", longs},
                  {"ragged_split_types", longs},
                  {"dense_shapes", std::vector{PartialShape{shape}}}});
  };
  const Tensor values = Longs({2}, {5, 6});
  const std::string all = ShowAll({Longs({2, 2}, {1, 0, 1, 1}), values, Longs({2}, {2, 2}),
                                   Longs({2, 2}, {9, 9, 5, 6}), values, Longs({3}, {0, 0, 2})});
  EXPECT_EQ(parse({2}, Longs({2}, {9, 9})), all);
  EXPECT_EQ(parse({-1}, Longs({}, {9})), all);
  EXPECT_THAT(parse({2}, Longs({0}, {})), HasSubstr("is required but could not be found"));
  EXPECT_THAT(parse({1}, Longs({1}, {9})), HasSubstr("Values size: 2 but output shape: [1]"));
}

}  // namespace
}  // namespace graphtap
