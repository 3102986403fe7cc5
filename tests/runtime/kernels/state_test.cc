// Expected values follow TensorFlow 2.19.

#include <future>

#include "graphtap/base/file_system.h"
#include "runtime/kernels/state/vocabulary.h"
#include "tests/runtime/kernels/graph_runner.h"

namespace graphtap {
namespace {

Tensor Number(float value) { return Tensor::Scalar(value); }

// Runs `op` once on a resource variable for each of `values`. Returns those after it, or its error.
std::string Update(const std::string& op, const std::vector<Tensor>& values,
                   const std::vector<Tensor>& inputs, std::map<std::string, AttrValue> attrs = {}) {
  GraphRunner graph;
  std::vector<std::string> handles;
  std::vector<std::string> steps;
  for (const Tensor& value : values) {
    handles.push_back(
        graph.Add("VarHandleOp", {}, {}, {{"dtype", value.dtype()}, {"shape", PartialShape()}}));
    steps.push_back(graph.Add("AssignVariableOp", {handles.back()}, {value}));
  }
  steps.push_back(graph.Add(op, handles, inputs, std::move(attrs)));
  for (const std::string& handle : handles) {
    steps.push_back(graph.Add("ReadVariableOp", {handle}, {}, {{"dtype", values[0].dtype()}}));
  }
  graph.Start();
  std::string text;
  for (const std::string& step : steps) text += graph.Run(step);
  return text;
}

TEST(StateOpsTest, OptimizersUpdateTheVariableAndItsSlots) {
  const Tensor ones = Floats({2}, {1, 1});
  const Tensor grad = Floats({2}, {2, -4});
  EXPECT_EQ(Update("ResourceApplyGradientDescent", {ones}, {Number(0.5), grad}), "float[2] [0 3]");
  EXPECT_EQ(Update("ResourceApplyMomentum", {ones, ones}, {Number(1), grad, Number(0.5)},
                   {{"use_nesterov", true}}),
            "float[2] [-2.25 6.75]float[2] [2.5 -3.5]");
  EXPECT_EQ(Update("ResourceApplyAdam", {Number(1), Number(0), Number(0)},
                   {Number(0.5), Number(0.75), Number(0.25), Number(0.5), Number(0.75), Number(0),
                    Number(4)}),
            "float[] 0.75float[] 2float[] 4");
  EXPECT_THAT(Update("ResourceApplyGradientDescent", {ones}, {ones, grad}),
              HasSubstr("alpha is not a scalar"));
}

TEST(StateOpsTest, SparseUpdatesTouchOnlyTheirRows) {
  const auto adagrad = [](int32_t row) {
    return Update("ResourceSparseApplyAdagrad", {Floats({2}, {1, 1}), Floats({2}, {7, 7})},
                  {Number(1), Floats({1}, {3}), Ints({1}, {row})});
  };
  EXPECT_EQ(adagrad(1), "float[2] [1 0.25]float[2] [7 16]");
  EXPECT_THAT(adagrad(2), HasSubstr("indices[0] = 2 is not in [0, 2)"));
}

TEST(StateOpsTest, ScattersApplyRepeatedIndicesInTurn) {
  const Tensor value = Ints({3}, {8, 8, INT32_MIN});
  EXPECT_EQ(Update("ResourceScatterAdd", {value}, {Ints({3}, {0, 1, 0}), Ints({}, {1})}),
            "int32[3] [10 9 -2147483648]");
  EXPECT_EQ(Update("ResourceScatterDiv", {value}, {Ints({2}, {0, 2}), Ints({2}, {-3, -1})}),
            "int32[3] [-2 8 -2147483648]");
  EXPECT_THAT(Update("ResourceScatterDiv", {value}, {Ints({}, {0}), Ints({}, {0})}),
              HasSubstr("updates must not contain 0"));
  EXPECT_EQ(Update("ResourceScatterNdUpdate", {value}, {Ints({1, 1}, {2}), Ints({1}, {5})}),
            "int32[3] [8 8 5]");
}

class QueueOpsTest : public testing::Test {
 protected:
  QueueOpsTest() { graph.Start(); }

  const std::vector<DType> dtypes = {DType::kInt32};
  GraphRunner graph;
  const std::string queue = graph.Add("FIFOQueueV2", {}, {},
                                      {{"component_types", dtypes},
                                       {"shapes", std::vector{PartialShape{Shape()}}},
                                       {"capacity", int64_t{2}}});
  const std::string put_five =
      graph.Add("QueueEnqueueManyV2", {queue}, {Ints({5}, {1, 2, 3, 4, 5})});
  const std::string take_three =
      graph.Add("QueueDequeueManyV2", {queue}, {Ints({}, {3})}, {{"component_types", dtypes}});
  const std::string take_rest =
      graph.Add("QueueDequeueUpToV2", {queue}, {Ints({}, {9})}, {{"component_types", dtypes}});
  const std::string close = graph.Add("QueueCloseV2", {queue});
};

TEST_F(QueueOpsTest, PassesBatchesLargerThanItsCapacityBetweenSteps) {
  auto producer = std::async(std::launch::async, [&] { return graph.Run(put_five); });
  EXPECT_EQ(graph.Run(take_three), "int32[3] [1 2 3]");
  EXPECT_EQ(producer.get(), "");
  graph.Run(close);
  EXPECT_THAT(graph.Run(put_five), HasSubstr("CANCELLED"));
  EXPECT_THAT(graph.Run(take_three), HasSubstr("(requested 3, current size 2)"));
  EXPECT_EQ(graph.Run(take_rest), "int32[2] [4 5]");
  EXPECT_THAT(graph.Run(take_rest), HasSubstr("OUT_OF_RANGE"));
}

TEST_F(QueueOpsTest, AWaitEndsWithItsStep) {
  const RunOptions brief{.timeout = absl::Milliseconds(1)};
  EXPECT_THAT(graph.Run(take_three, brief), HasSubstr("DEADLINE_EXCEEDED"));
  EXPECT_THAT(graph.Run(put_five, brief), HasSubstr("DEADLINE_EXCEEDED"));
}

TEST(TableOpsTest, AMutableTableForgetsWhatIsRemoved) {
  GraphRunner graph;
  const std::string table = graph.Add(
      "MutableHashTableV2", {}, {}, {{"key_dtype", DType::kInt32}, {"value_dtype", DType::kFloat}});
  const std::string insert = graph.Add("LookupTableInsertV2", {table},
                                       {Ints({4}, {1, 2, 3, 2}), Floats({4}, {1, 2, 3, 4})});
  const std::string remove = graph.Add("LookupTableRemoveV2", {table}, {Ints({2}, {1, 9})});
  const std::string find =
      graph.Add("LookupTableFindV2", {table}, {Ints({3}, {1, 2, 3}), Number(-1)});
  graph.Start();
  EXPECT_EQ(graph.Run(insert), "");
  EXPECT_EQ(graph.Run(find), "float[3] [1 4 3]");
  EXPECT_EQ(graph.Run(remove), "");
  EXPECT_EQ(graph.Run(find), "float[3] [-1 4 3]");
}

TEST(TableOpsTest, AVocabularyMayHaveAByteOrderMarkAndCrlf) {
  const std::string path = absl::StrCat(testing::TempDir(), "vocabulary", getpid());
  Must(WriteFile(LocalFileSystem(), path, "\ufeffcat\r\ndog\r\n"));
  GraphRunner graph;
  const std::string table = graph.Add(
      "HashTableV2", {}, {}, {{"key_dtype", DType::kString}, {"value_dtype", DType::kInt64}});
  const std::string load = graph.Add("InitializeTableFromTextFileV2", {table}, {Text(path)},
                                     {{"key_index", int64_t{-2}}, {"value_index", int64_t{-1}}});
  const std::string find =
      graph.Add("LookupTableFindV2", {table},
                {Tensor::Of<std::string>({2}, {"dog", "cat"}), Tensor::Scalar<int64_t>(-1)});
  graph.Start({.writable_directories = std::vector<std::string>()});
  EXPECT_THAT(graph.Run(load), HasSubstr("PERMISSION_DENIED"));
  EXPECT_THAT(graph.Run(find), HasSubstr("Table not initialized."));
  graph.Start();
  EXPECT_EQ(graph.Run(load), "");
  EXPECT_EQ(graph.Run(find), "int64[2] [1 0]");
  Must(WriteFile(LocalFileSystem(), path, "\xff\xfe"));
  graph.Start();
  EXPECT_THAT(graph.Run(load), HasSubstr("the file is UTF-16"));
  Must(LocalFileSystem().Remove(path));
}

class VocabularyTest : public testing::Test {
 protected:
  void TearDown() override { Must(LocalFileSystem().Remove(path_)); }

  // Fills a table from a file that holds `text`, and returns the ids of `words` or the error.
  std::string LookUp(absl::string_view text, std::initializer_list<std::string> words,
                     int64_t key_index = VocabularyFormat::kWholeLine) {
    Must(WriteFile(LocalFileSystem(), path_, text));
    GraphRunner graph;
    const std::string table = graph.Add(
        "HashTableV2", {}, {}, {{"key_dtype", DType::kString}, {"value_dtype", DType::kInt64}});
    const std::string load =
        graph.Add("InitializeTableFromTextFileV2", {table}, {Text(path_)},
                  {{"key_index", key_index}, {"value_index", VocabularyFormat::kLineNumber}});
    const std::string find =
        graph.Add("LookupTableFindV2", {table},
                  {Tensor::Of({std::ssize(words)}, words), Tensor::Scalar<int64_t>(-1)});
    graph.Start();
    const std::string error = graph.Run(load);
    return error.empty() ? graph.Run(find) : error;
  }

  absl::StatusOr<std::vector<std::string>> ReadFeatureWords(absl::string_view text) {
    Must(WriteFile(LocalFileSystem(), path_, text));
    return ReadFeatureVocabulary(path_);
  }

 private:
  const std::string path_ = absl::StrCat(testing::TempDir(), "words", getpid());
};

TEST_F(VocabularyTest, AnEmptyLineBeforeAWordIsRefusedInATableAndAFeature) {
  EXPECT_THAT(LookUp("cat\r\n\r\ndog\n", {"cat"}), HasSubstr("line 2 is empty"));
  EXPECT_THAT(ReadFeatureWords("cat\r\n\r\ndog\n"), FailsWith("line 2 is empty"));
  EXPECT_THAT(LookUp("\ncat\n", {"cat"}), HasSubstr("line 1 is empty"));
  EXPECT_THAT(ReadFeatureWords(" \rcat\r"), FailsWith("line 1 is empty"));
}

TEST_F(VocabularyTest, EmptyLinesAtTheEndAreIgnoredInATableAndAFeature) {
  constexpr absl::string_view kText = "\ufeffcat\r\ndog\r\n\r\n\n";
  EXPECT_EQ(LookUp(kText, {"cat", "dog", ""}), "int64[3] [0 1 -1]");
  EXPECT_THAT(Must(ReadFeatureWords(kText)), testing::ElementsAre("cat", "dog"));
  EXPECT_THAT(LookUp("\n\r\n", {"cat"}), HasSubstr("the vocabulary is empty"));
  EXPECT_THAT(ReadFeatureWords("\n\r\n"), FailsWith("has no words"));
}

TEST_F(VocabularyTest, ATableKeepsSpacesAndALoneCarriageReturnWhereAFeatureDoesNot) {
  constexpr absl::string_view kText = " cat \nhot dog\rcow\n \n";
  EXPECT_EQ(LookUp(kText, {" cat ", " ", "hot dog\rcow", "cat"}), "int64[4] [0 2 1 -1]");
  EXPECT_THAT(Must(ReadFeatureWords(kText)), testing::ElementsAre("cat", "hot dog", "cow"));
}

TEST_F(VocabularyTest, ALineThatLacksAColumnIsNamed) {
  EXPECT_THAT(LookUp("1\tcat\n2\n", {"cat"}, /*key_index=*/1), HasSubstr("line 2 has 1"));
}

}  // namespace
}  // namespace graphtap
