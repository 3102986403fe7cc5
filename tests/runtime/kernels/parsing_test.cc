// Expected values follow TensorFlow 2.19.

#include <google/protobuf/text_format.h>
#include <zlib.h>

#include "graphtap/proto/example.pb.h"
#include "tests/runtime/kernels/graph_runner.h"
#include "tests/runtime/kernels/op_outputs.h"

namespace graphtap {
namespace {

Tensor WideInts(Shape shape, std::initializer_list<int64_t> values) {
  return Tensor::Of(std::move(shape), values);
}

Tensor TextVector(std::initializer_list<std::string> values) {
  return Tensor::Of({std::ssize(values)}, values);
}

std::string DecodeLine(const std::string& line, std::map<std::string, AttrValue> attrs = {}) {
  return RunOp("DecodeCSV", {Text(line), Ints({0}, {}), TextVector({"none"})}, std::move(attrs));
}

TEST(CsvOpTest, ReadsQuotesDefaultsAndSelectedColumns) {
  const auto fields = [](int number, const char* text) {
    return ShowAll({Tensor::Scalar(number), Text(text)});
  };
  EXPECT_EQ(DecodeLine(R"("7","a ""b"", c")"), fields(7, R"(a "b", c)"));
  EXPECT_EQ(DecodeLine("7,"), fields(7, "none"));
  EXPECT_EQ(DecodeLine("7;?", {{"field_delim", ";"}, {"na_value", "?"}}), fields(7, "none"));
  EXPECT_EQ(DecodeLine("x,7,y,z,\"", {{"select_cols", std::vector<int64_t>{1, 3}}}),
            fields(7, "z"));
}

TEST(CsvOpTest, QuotesWhatItCannotRead) {
  EXPECT_THAT(DecodeLine("7,a,b"), HasSubstr("Expect 2 fields but have 3 in record 0: '7,a,b'"));
  EXPECT_THAT(DecodeLine(",a"), HasSubstr("Field 0 is required but missing"));
  EXPECT_THAT(DecodeLine("7.5,a"), HasSubstr("is not a valid int32: '7.5'"));
  EXPECT_THAT(DecodeLine("7,\"a\"b"), HasSubstr("followed by delim or end: '\"a\"b'"));
  EXPECT_THAT(DecodeLine("7,a\"b"), HasSubstr("cannot have quotes"));
}

// Parses the list "x" of two records as sparse, as dense of that width, and as ragged.
std::string ParseLists(int64_t width, bool may_be_missing, DType dtype = DType::kInt64) {
  proto::SequenceExample example;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"(context { feature { key: "id" value { int64_list { value: 5 } } } }
         feature_lists { feature_list { key: "x" value {
           feature { int64_list { value: [1, 2] } } feature { int64_list { value: [3, 4] } } } } })",
      &example));
  const std::vector<DType> longs = {DType::kInt64};
  const Tensor none = TextVector({});
  const Tensor x = TextVector({"x"});
  return RunOp("ParseSequenceExampleV2",
               {TextVector({"", example.SerializeAsString()}), none, none, TextVector({"id"}), none,
                x, x, x, Tensor::Of<bool>({1}, {may_be_missing}), WideInts({}, {-1})},
               {{"context_dense_shapes", std::vector<PartialShape>{{Shape{}}}},
                {"Tcontext_dense", longs},
                {"Nfeature_list_sparse", 1},
                {"Nfeature_list_dense", 1},
                {"feature_list_sparse_types", std::vector{dtype}},
                {"feature_list_dense_types", longs},
                {"feature_list_dense_shapes", std::vector<PartialShape>{{Shape{width}}}},
                {"feature_list_ragged_value_types", longs},
                {"feature_list_ragged_split_types", longs}});
}

TEST(SequenceExampleOpsTest, ReadsAListInEachForm) {
  const Tensor values = WideInts({4}, {1, 2, 3, 4});
  EXPECT_EQ(
      ParseLists(2, true),
      ShowAll({WideInts({2}, {-1, 5}), WideInts({4, 3}, {1, 0, 0, 1, 0, 1, 1, 1, 0, 1, 1, 1}),
               values, WideInts({3}, {2, 2, 2}), WideInts({2, 2, 2}, {0, 0, 0, 0, 1, 2, 3, 4}),
               WideInts({2}, {0, 2}), values, WideInts({3}, {0, 0, 2}), WideInts({3}, {0, 2, 4})}));
  EXPECT_THAT(ParseLists(2, false), HasSubstr("Feature list 'x' is required"));
  EXPECT_THAT(ParseLists(3, true), HasSubstr("'x': step 0 of record 1 has 2 values"));
  EXPECT_THAT(ParseLists(2, true, DType::kFloat), HasSubstr("Data types don't match"));
}

TEST(SerializationOpsTest, ATensorComesBackOnlyAsItsOwnDType) {
  for (const Tensor& tensor : {Floats({1, 2}, {1, 2}), TextVector({"a", ""})}) {
    const Tensor bytes = OutputsOf("SerializeTensor", {tensor})[0];
    EXPECT_EQ(RunOp("ParseTensor", {bytes}, {{"out_type", tensor.dtype()}}), Show(tensor));
    EXPECT_THAT(RunOp("ParseTensor", {bytes}, {{"out_type", DType::kBool}}),
                HasSubstr("Type mismatch"));
  }
}

TEST(SerializationOpsTest, CompressedTextMustBeWhole) {
  const std::string text(50'000, 'a');
  std::string packed(1000, '\0');
  uLongf size = packed.size();
  ASSERT_EQ(compress(reinterpret_cast<Bytef*>(packed.data()), &size,
                     reinterpret_cast<const Bytef*>(text.data()), text.size()),
            Z_OK);
  const std::map<std::string, AttrValue> zlib = {{"compression_type", "ZLIB"}};
  EXPECT_EQ(OutputsOf("DecodeCompressed", {Text(packed.substr(0, size))}, zlib)[0]
                .values<std::string>()[0],
            text);
  EXPECT_THAT(RunOp("DecodeCompressed", {Text(packed.substr(0, size - 1))}, zlib),
              HasSubstr("end too soon"));
}

TEST(ParsingOpsTest, PadsRawBytesAndTranscodesText) {
  EXPECT_EQ(RunOp("DecodePaddedRaw", {TextVector({"a", "abc"}), Tensor::Scalar(2)},
                  {{"out_type", DType::kUint8}}),
            Show(Tensor::Of<uint8_t>({2, 2}, {97, 0, 97, 98})));
  EXPECT_EQ(RunOp("UnicodeTranscode", {Text("caf\xe9")},
                  {{"input_encoding", "ISO-8859-1"}, {"output_encoding", "UTF-8"}}),
            Show(Text("café")));
  EXPECT_EQ(RunOp("UnicodeScript", {Ints({3}, {'a', 0x411, -1})}), Show(Ints({3}, {25, 8, -1})));
}

TEST(RaggedVariantOpsTest, RowsComeApartAndJoinInAnotherOrder) {
  // This is [[[1], [2, 3]], [], [[4]]].
  GraphRunner graph;
  const std::string rows =
      graph.Add("RaggedTensorToVariant", {},
                {WideInts({4}, {0, 2, 2, 3}), WideInts({4}, {0, 1, 3, 4}), Ints({4}, {1, 2, 3, 4})},
                {{"batched_input", true}, {"RAGGED_RANK", 2}});
  const std::string picked = graph.Add("Gather", {rows}, {Ints({3}, {2, 1, 0})});
  const auto join = [&](DType dtype) {
    return graph.Add("RaggedTensorFromVariant", {picked}, {},
                     {{"input_ragged_rank", -1}, {"output_ragged_rank", 2}, {"Tvalues", dtype}});
  };
  const std::string joined = join(DType::kInt32);
  const std::string inner = graph.Add("Identity", {joined + ":1"});
  const std::string values = graph.Add("Identity", {joined + ":2"});
  const std::string mistyped = join(DType::kFloat);
  graph.Start();
  EXPECT_EQ(graph.Run(joined), Show(WideInts({4}, {0, 1, 1, 3})));
  EXPECT_EQ(graph.Run(inner), Show(WideInts({4}, {0, 1, 2, 4})));
  EXPECT_EQ(graph.Run(values), Show(Ints({4}, {4, 1, 2, 3})));
  EXPECT_THAT(graph.Run(mistyped), HasSubstr("holds int32 of ragged rank 1, not float"));
}

TEST(SparseMathOpsTest, CombinesEntriesThatShareAnIndex) {
  const Tensor shape = WideInts({2}, {2, 2});
  const Tensor a = WideInts({2, 2}, {0, 1, 1, 1});
  const Tensor b = WideInts({2, 2}, {0, 0, 1, 1});
  const Tensor values = Floats({2}, {-1, 2});
  const Tensor both = WideInts({3, 2}, {0, 0, 0, 1, 1, 1});
  EXPECT_EQ(RunOp("SparseAdd", {a, values, shape, b, values, shape, Float(0)}),
            ShowAll({both, Floats({3}, {-1, -1, 4}), shape}));
  EXPECT_EQ(RunOp("SparseSparseMaximum", {a, values, shape, b, values, shape}),
            ShowAll({both, Floats({3}, {0, 0, 2})}));
  EXPECT_EQ(RunOp("SparseReduceSum", {a, values, shape, Tensor::Scalar(0)}),
            Show(Floats({2}, {0, 1})));
  EXPECT_EQ(RunOp("SparseConcat", {a, b, values, values, shape, shape},
                  {{"concat_dim", 1}, {"N", 2}, {"T", DType::kFloat}}),
            ShowAll({WideInts({4, 2}, {0, 1, 0, 2, 1, 1, 1, 3}), Floats({4}, {-1, -1, 2, 2}),
                     WideInts({2}, {2, 4})}));
  EXPECT_THAT(RunOp("SparseDenseCwiseDiv", {a, Ints({2}, {4, 4}), shape, Ints({2, 1}, {2, 0})}),
              HasSubstr("division by zero at [1, 1]"));
  EXPECT_THAT(RunOp("SparseSoftmax", {a, values, WideInts({2}, {1, 2})}),
              HasSubstr("[1, 1] is out of bounds"));
}

TEST(SparseMathOpsTest, CountsAndIntersectsRows) {
  const Tensor ids = WideInts({2, 3}, {3, 1, 3, 0, 0, 0});
  EXPECT_EQ(RunOp("DenseCountSparseOutput", {ids, Floats({0}, {})}, {{"binary_output", false}}),
            ShowAll({WideInts({3, 2}, {0, 1, 0, 3, 1, 0}), Floats({3}, {1, 2, 3}),
                     WideInts({2}, {2, 4})}));
  EXPECT_EQ(
      RunOp("DenseToDenseSetOperation", {ids, WideInts({2, 2}, {3, 1, 5, 3})},
            {{"set_operation", "intersection"}}),
      ShowAll({WideInts({2, 2}, {0, 0, 0, 1}), WideInts({2}, {1, 3}), WideInts({2}, {2, 2})}));
}

TEST(SolveOpsTest, PivotsAndRefusesASingularMatrix) {
  const Tensor a = Floats({2, 2}, {0, 2, 4, 1});
  EXPECT_THAT(OutputsOf("MatrixInverse", {a})[0], HasFloats({2, 2}, {-0.125, 0.25, 0.5, 0}));
  EXPECT_THAT(OutputsOf("MatrixSolve", {a, Floats({2, 1}, {4, 6})})[0], HasFloats({2, 1}, {1, 2}));
  EXPECT_EQ(RunOp("MatrixDeterminant", {a}), Show(Float(-8)));
  EXPECT_EQ(RunOp("Cholesky", {Floats({2, 2}, {4, 2, 2, 10})}), Show(Floats({2, 2}, {2, 0, 1, 3})));
  EXPECT_THAT(RunOp("MatrixInverse", {Floats({2, 2}, {1, 2, 2, 4})}), HasSubstr("not invertible"));
  EXPECT_THAT(RunOp("MatrixInverse", {Floats({1, 2}, {1, 2})}), HasSubstr("square, not [1,2]"));
}

TEST(FourierOpsTest, TransformsTwoAxes) {
  const Tensor lengths = Ints({2}, {2, 2});
  const Tensor spectrum = OutputsOf("RFFT2D", {Floats({2, 2}, {1, 2, 3, 5}), lengths})[0];
  EXPECT_THAT(OutputsOf("Real", {spectrum})[0], HasFloats({2, 2}, {11, -3, -5, 1}));
  EXPECT_THAT(OutputsOf("IRFFT2D", {spectrum, lengths})[0], HasFloats({2, 2}, {1, 2, 3, 5}));
}

}  // namespace
}  // namespace graphtap
