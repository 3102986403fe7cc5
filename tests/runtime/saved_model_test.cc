#include "graphtap/runtime/saved_model.h"

#include <google/protobuf/text_format.h>

#include "graphtap/proto/saved_model.pb.h"
#include "graphtap/runtime/checkpoint.h"
#include "runtime/checkpoint/bundle_index.h"
#include "runtime/checkpoint/bundle_writer.h"
#include "tests/runtime/run_graph.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

constexpr const char* kSaver =
    R"(saver_def { filename_tensor_name: "prefix:0" restore_op_name: "restore" })";
constexpr const char* kAsset = R"(tensor_info { name: "path:0" } filename: "words.txt")";

class SavedModelTest : public testing::Test {
 protected:
  // Adds the graph so far, with the other fields of a MetaGraphDef in text format.
  proto::MetaGraphDef& AddGraph(const std::string& fields = "") {
    proto::MetaGraphDef& graph = *message.add_meta_graphs();
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(fields, &graph));
    EXPECT_TRUE(graph.mutable_graph_def()->ParseFromString(builder.Serialize()));
    return graph;
  }

  void Put(const std::string& name, const std::string& contents) const {
    Must(LocalFileSystem().CreateDirectories(DirectoryOfPrefix(dir / name)));
    Must(WriteFile(LocalFileSystem(), dir / name, contents, WriteMode::kOverwrite));
  }

  absl::StatusOr<LoadedModel> Load(const LoadOptions& options = {}) const {
    Put("saved_model.pb", message.SerializeAsString());
    return LoadModel(dir.path(), options);
  }

  std::string Fetch(const std::string& name, const LoadOptions& options = {}) const {
    const absl::StatusOr<LoadedModel> model = Load(options);
    if (!model.ok()) return model.status().ToString();
    const auto results = Must(model->session->Prepare({.fetches = {name}}))->Run();
    return results.ok() ? Show(results->front()) : results.status().ToString();
  }

  // `sum` adds the variables `a` and `b`, which `restore` reads from `prefix`.
  void AddVariables() {
    builder.Add({"stored",
                 "RestoreV2",
                 {builder.Placeholder("prefix", DType::kString),
                  builder.Const("names", Tensor::Of<std::string>({2}, {"a", "b"})),
                  builder.Const("slices", Tensor::Of<std::string>({2}, {"", ""}))},
                 {{"dtypes", std::vector{DType::kFloat, DType::kFloat}}}});
    for (const auto& [name, source] :
         {std::pair<std::string, std::string>("a", "stored:0"), {"b", "stored:1"}}) {
      builder.Add({name, "VarHandleOp", {}, {{"dtype", DType::kFloat}, {"shape", PartialShape()}}});
      builder.Add({"set_" + name, "AssignVariableOp", {name, source}});
      builder.Add({"read_" + name, "ReadVariableOp", {name}, {{"dtype", DType::kFloat}}});
    }
    builder.Add({"restore", "NoOp", {}, {}, {"set_a", "set_b"}});
    builder.Add({"sum", "AddV2", {"read_a", "read_b"}});
  }

  // `ids` looks two words up in a table, which `fill` reads from the file that `path` names.
  void AddVocabulary() {
    builder.Add({"table",
                 "HashTableV2",
                 {},
                 {{"key_dtype", DType::kString}, {"value_dtype", DType::kInt64}}});
    builder.Add({"fill",
                 "InitializeTableFromTextFileV2",
                 {"table", builder.Const("path", Text("/where/it/was/exported"))},
                 {{"key_index", int64_t{-2}}, {"value_index", int64_t{-1}}}});
    builder.Add({"ids",
                 "LookupTableFindV2",
                 {"table", builder.Const("words", Tensor::Of<std::string>({2}, {"pear", "fig"})),
                  builder.Const("unknown", Tensor::Scalar(int64_t{-1}))}});
    Put("assets/words.txt", "apple\r\npear\r\n");
  }

  const TempDir dir;
  const std::string prefix = dir / "variables/variables";
  GraphBuilder builder;
  proto::SavedModel message;
};

TEST_F(SavedModelTest, TagsChooseAGraph) {
  builder.Const("first", Float(1));
  AddGraph(R"(meta_info_def { tags: "train" })");
  EXPECT_EQ(Fetch("first"), "float[] 1");
  builder.Const("second", Float(2));
  AddGraph(R"(meta_info_def { tags: ["serve", "gpu"] })");
  EXPECT_THAT(Must(Load()).graph->nodes(), SizeIs(2));
  builder.Const("third", Float(3));
  AddGraph(R"(meta_info_def { tags: "serve" })");
  EXPECT_THAT(Must(Load()).graph->nodes(), SizeIs(3));
  EXPECT_THAT(Must(Load({{"gpu", "serve"}})).graph->nodes(), SizeIs(2));
  EXPECT_THAT(Must(Load({{"train"}})).graph->nodes(), SizeIs(1));
  EXPECT_THAT(Load({{"gpu"}}),
              FailsWith("no graph has the tags 'gpu'; there are 'train', 'gpu,serve', 'serve'"));
}

TEST_F(SavedModelTest, ListsSignaturesButNotTensorFlowsOwn) {
  builder.Add({"y", "Neg", {builder.Placeholder("x", DType::kFloat)}});
  AddGraph(R"(
      signature_def { key: "__saved_model_train_op" value {} }
      signature_def { key: "negate" value {
        method_name: "tensorflow/serving/predict"
        inputs { key: "in" value { name: "x:0" dtype: DT_FLOAT
                                   tensor_shape { dim { size: -1 } dim { size: 3 } } } }
        outputs { key: "out" value { name: "y:0" tensor_shape { unknown_rank: true } } } } })");
  const LoadedModel model = Must(Load());
  ASSERT_THAT(model.signatures, SizeIs(1));
  const Signature& signature = model.signatures.at("negate");
  EXPECT_EQ(signature.method, "tensorflow/serving/predict");
  EXPECT_EQ(signature.inputs.at("in").name, "x:0");
  EXPECT_EQ(signature.inputs.at("in").dtype, DType::kFloat);
  EXPECT_EQ(signature.inputs.at("in").shape.ToString(), "[?,3]");
  EXPECT_EQ(signature.outputs.at("out").shape.ToString(), "<unknown>");
}

TEST_F(SavedModelTest, RestoresVariablesFromShards) {
  AddVariables();
  AddGraph(kSaver);
  const std::vector<std::string> parts = {dir / "one", dir / "two"};
  Must(WriteCheckpoint(parts[0], {{"a", Floats({2}, {1, 2})}}));
  Must(WriteCheckpoint(parts[1], {{"b", Float(10)}}));
  Must(MergeBundles(LocalFileSystem(), parts, prefix));
  EXPECT_EQ(Fetch("sum"), "float[2] [11 12]");
  Must(LocalFileSystem().Remove(prefix + ".data-00001-of-00002"));
  EXPECT_THAT(Fetch("sum"), HasSubstr("00001-of-00002: tensor 'b': the file is missing"));
}

TEST_F(SavedModelTest, ACheckpointThatDoesNotFitIsRefusedAtLoad) {
  AddVariables();
  AddGraph(kSaver);
  EXPECT_THAT(Load(), AllOf(FailsWith("restoring the variables"), FailsWith("variables.index")));
  Must(WriteCheckpoint(prefix, {{"a", Float(1)}}));
  EXPECT_THAT(Load(), AllOf(FailsWith("Key b not found"), FailsWith("node 'stored'")));
  Must(WriteCheckpoint(prefix, {{"a", Float(1)}, {"b", Ints({}, {1})}}));
  EXPECT_THAT(Load(), FailsWith("expected dtype float does not equal original dtype int32"));
}

TEST_F(SavedModelTest, ASaverNeedsNoCheckpointIfThereAreNoVariables) {
  builder.Const("c", Float(1));
  AddGraph(kSaver);
  EXPECT_EQ(Fetch("c"), "float[] 1");
}

TEST_F(SavedModelTest, TheInitOpRunsUnderEachOfItsNamesAndIsFedTheAssets) {
  AddVocabulary();
  for (const char* const init :
       {R"(collection_def { key: "legacy_init_op" value { node_list { value: "fill" } } })",
        R"(collection_def { key: "saved_model_main_op" value { node_list { value: "fill" } } })",
        R"(signature_def { key: "__saved_model_init_op" value {
             outputs { key: "__saved_model_init_op" value { name: "fill" } } } })"}) {
    message.Clear();
    AddGraph(absl::StrCat(init, " asset_file_def { ", kAsset, " }"));
    EXPECT_EQ(Fetch("ids"), "int64[2] [1 -1]") << init;
  }
}

TEST_F(SavedModelTest, AssetsInACollectionAreReadOnlyFromInsideAConfinedModel) {
  AddVocabulary();
  proto::MetaGraphDef& graph =
      AddGraph(R"(collection_def { key: "legacy_init_op" value { node_list { value: "fill" } } })");
  auto& entry =
      *(*graph.mutable_collection_def())["saved_model_assets"].mutable_any_list()->add_value();
  proto::AssetFileDef asset;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(kAsset, &asset));
  const LoadOptions confined{.session = {.writable_directories = std::vector<std::string>()}};
  entry.set_value(asset.SerializeAsString());
  EXPECT_EQ(Fetch("ids", confined), "int64[2] [1 -1]");
  asset.set_filename("../../words.txt");
  entry.set_value(asset.SerializeAsString());
  EXPECT_THAT(Load(confined), AllOf(FailsWith("PERMISSION_DENIED"), FailsWith("the init op")));
  entry.set_value("\xff");
  EXPECT_THAT(Load(), FailsWith("an asset's entry is damaged"));
}

TEST_F(SavedModelTest, SaysWhatAPathIsInstead) {
  EXPECT_THAT(LoadModel(dir.path()), FailsWith("the directory has no saved_model.pb"));
  Put("m.KERAS", "PK");
  EXPECT_THAT(LoadModel(dir / "m.KERAS"), FailsWith("model.export()"));
  builder.Const("c", Float(1));
  Put("graph.pb", builder.Serialize());
  EXPECT_THAT(LoadModel(dir / "graph.pb", {{"serve"}}), FailsWith("only a SavedModel has tags"));
  EXPECT_THAT(Load(), FailsWith("saved_model.pb: the SavedModel holds no graph"));
  AddGraph();
  const std::string whole = message.SerializeAsString();
  Put("saved_model.pb", whole);
  EXPECT_THAT(Must(LoadModel(dir / "saved_model.pb")).graph->nodes(), SizeIs(1));
  Put("saved_model.pb", whole.substr(0, whole.size() - 1));
  EXPECT_THAT(LoadModel(dir.path()), FailsWith("the file is cut off, damaged"));
}

TEST_F(SavedModelTest, AnInputWithADefaultMayBeLeftOut) {
  builder.Add({"y", "Neg", {builder.Placeholder("x", DType::kFloat)}});
  const auto signature = [](const char* key, int value) {
    return absl::StrCat("signature_def { key: '", key,
                        "' value { inputs { key: 'k' value { name: 'x:0' } } defaults { key: 'k' "
                        "value { dtype: DT_FLOAT float_val: ",
                        value, " } } } }");
  };
  AddGraph(signature("a", 3) + signature("b", 4));
  const LoadedModel model = Must(Load());
  EXPECT_THAT(model.signatures.at("a").inputs, testing::IsEmpty());
  const std::string input = model.signatures.at("a").optional_inputs.at("k").name;
  EXPECT_EQ(Fetch("y"), "float[] -3");
  const auto plan = Must(model.session->Prepare({{input}, {"y"}}));
  EXPECT_EQ(Show(Must(plan->Run(std::array{Float(5)}))[0]), "float[] -5");
  // A placeholder can have only one default, so the other signature must always feed it.
  EXPECT_THAT(model.signatures.at("b").inputs, SizeIs(1));
}

TEST_F(SavedModelTest, AGraphThatRulesOutOurVersionIsRefused) {
  builder.Const("y", Float(1));
  proto::VersionDef& versions = *AddGraph().mutable_graph_def()->mutable_versions();
  versions.set_min_consumer(2129);
  EXPECT_EQ(Fetch("y"), "float[] 1");
  versions.add_bad_consumers(2129);
  EXPECT_THAT(Fetch("y"), HasSubstr("rules out GraphDef version 2129"));
  versions.Clear();
  versions.set_min_consumer(2130);
  EXPECT_THAT(Fetch("y"), HasSubstr("rules out GraphDef version 2129"));
}

}  // namespace
}  // namespace graphtap
