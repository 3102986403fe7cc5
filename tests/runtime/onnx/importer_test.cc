#include <cfloat>
#include <filesystem>

#include "graphtap/runtime/taps.h"
#include "graphtap/runtime/workbench.h"
#include "tests/runtime/onnx/onnx_fixture.h"

namespace graphtap {
namespace {

class OpCounter final : public Profiler {
 public:
  void OnOp(const Node& node, absl::Duration /*time*/) override { ++counts[std::string(node.op)]; }

  std::map<std::string, int> counts;
};

TEST_F(OnnxTest, AWholeNetworkIsTransposedOnceOnTheWayInAndOnceOnTheWayOut) {
  const std::map<std::string, std::string> window = {{"kernel_shape", "ints: [3, 3]"},
                                                     {"pads", "ints: [1, 1, 1, 1]"}};
  for (const char* const name : {"scale", "bias", "mean", "variance"})
    Weights(name, RandomFloats({4}, 0.5));
  Weights("w", RandomFloats({4, 4, 3, 3}));
  Weights("scales", Floats({4}, {1, 1, 2, 3}));
  Numbers("halves", {4, 4});
  Add(OnnxNode("Conv", "x w bias", "a", window) +
      OnnxNode("BatchNormalization", "a scale bias mean variance", "b") +
      OnnxNode("Relu", "b", "c") + OnnxNode("GlobalAveragePool", "c", "d") +
      OnnxNode("Mul", "c d", "e") + OnnxNode("Concat", "e c", "f", {{"axis", "i: 1"}}) +
      OnnxNode("MaxPool", "f", "g", window) +
      OnnxNode("Split", "g halves", "h i", {{"axis", "i: 1"}}) +
      OnnxNode("Conv", "i w", "j", window) + OnnxNode("Add", "j h", "k") +
      OnnxNode("Resize", "k - scales", "l", {{"mode", "s: 'linear'"}}) +
      OnnxNode("AveragePool", "l", "y", window));
  const Tensor x = RandomFloats({2, 4, 5, 6});
  OpCounter ops;
  const Tensor fast = Must(Fetch("y", x, {.profiler = &ops}));
  EXPECT_EQ(ops.counts["Transpose"], 2);
  EXPECT_EQ(ops.counts["_FusedConv2D"], 2);
  const Tensor inner = Must(Fetch("e", x));
  options.disabled_passes = Must(ParseDisabledPasses("off"));
  ExpectNear(fast, Must(Fetch("y", x)));
  ExpectNear(inner, Must(Fetch("e", x)));
  EXPECT_THAT(Must(MatchTap(Must(Import()), {{"x"}, {"y"}}, "e")).tensors, ElementsAre("e"));
}

TEST_F(OnnxTest, WindowsPadAndRoundAsTheirAttributesSay) {
  const Tensor line = Floats({1, 1, 4}, {1, 2, 3, 4});
  Weights("w", Floats({1, 1, 2}, {1, 10}));
  EXPECT_EQ(Apply("Conv", "x w", line, {{"auto_pad", "s: 'SAME_LOWER'"}}),
            "float[1,1,4] [[[10 21 32 43]]]");
  EXPECT_EQ(Apply("ConvTranspose", "x w", line, {{"strides", "ints: 2"}, {"pads", "ints: [1, 2]"}}),
            "float[1,1,5] [[[10 2 20 3 30]]]");
  std::map<std::string, std::string> window = {
      {"kernel_shape", "ints: 3"}, {"strides", "ints: 2"}, {"ceil_mode", "i: 1"}};
  EXPECT_EQ(Apply("MaxPool", "x", line, window), "float[1,1,2] [[[3 4]]]");
  EXPECT_EQ(Apply("AveragePool", "x", line, window), "float[1,1,2] [[[2 3.5]]]");
  std::map<std::string, std::string> padded = {{"kernel_shape", "ints: 2"},
                                               {"pads", "ints: [1, 1]"}};
  EXPECT_EQ(Apply("AveragePool", "x", line, padded), "float[1,1,5] [[[1 1.5 2.5 3.5 4]]]");
  padded["count_include_pad"] = "i: 1";
  EXPECT_EQ(Apply("AveragePool", "x", line, padded), "float[1,1,5] [[[0.5 1.5 2.5 3.5 2]]]");
  padded.insert({{"strides", "ints: 2"}, {"ceil_mode", "i: 1"}});
  padded["pads"] = "ints: [1, 0]";
  EXPECT_EQ(Apply("AveragePool", "x", line, padded), "float[1,1,3] [[[0.5 2.5 4]]]");
  window["dilations"] = "ints: 2";
  window["kernel_shape"] = "ints: 2";
  EXPECT_EQ(Apply("LpPool", "x", Floats({1, 1, 3}, {3, 9, 4}), window), "float[1,1,1] [[[5]]]");
}

TEST_F(OnnxTest, ResizesAndPads) {
  const Tensor x = Floats({2}, {1, 3});
  Numbers("four", {4});
  Numbers("pads", {3, -1});
  EXPECT_EQ(Apply("Resize", "x - - four", x), "float[4] [1 1 3 3]");
  EXPECT_EQ(Apply("Resize", "x - - four", x, {{"mode", "s: 'linear'"}}), "float[4] [1 1.5 2.5 3]");
  const Tensor four = Floats({4}, {1, 2, 3, 4});
  EXPECT_EQ(Apply("Pad", "x pads", four, {{"mode", "s: 'reflect'"}}), "float[6] [2 3 2 1 2 3]");
  EXPECT_EQ(Apply("Pad", "x pads", four, {{"mode", "s: 'edge'"}}), "float[6] [1 1 1 1 2 3]");
}

TEST_F(OnnxTest, IndicesCountFromTheEndAndAreChecked) {
  const Tensor x = Floats({2, 3}, {1, 2, 3, 4, 5, 6});
  Numbers("last", {-1});
  Numbers("far", {INT64_MIN});
  Numbers("keep", {0, -1, 1});
  Weights("picks", Tensor::Of<int64_t>({1, 2}, {-1, 0}));
  EXPECT_EQ(Apply("Slice", "x last far last last", x), "float[2,3] [[3 2 1]\n [6 5 4]]");
  EXPECT_EQ(Apply("Gather", "x last", x), "float[1,3] [[4 5 6]]");
  EXPECT_EQ(Apply("GatherElements", "x picks", x), "float[1,2] [[4 2]]");
  EXPECT_EQ(Apply("GatherND", "x picks", x), "float[1] [4]");
  EXPECT_THAT(Apply("Reshape", "x keep", x), HasSubstr("float[2,3,1]"));
  EXPECT_THAT(Apply("GatherND", "x far", x), HasSubstr("is not in [-2, 2)"));
  Numbers("before", {-7});
  Add(OnnxNode("Gather", "x before", "row"));
  EXPECT_THAT(Run("row", x),
              HasSubstr("the index -7 is not in [-2, 2) (at node 'row', op Gather)"));
}

TEST_F(OnnxTest, ALoopCarriesScansAndSeesWhatIsOutsideIt) {
  Numbers("turns", {3});
  const std::string branches =
      "g { " + OnnxNode("Add", "v x", "more") + "output { name: 'more' } }";
  const std::string body =
      OnnxNode("Cast", "i", "is_later", {{"to", "i: 9"}}) +
      OnnxNode("If", "is_later", "w",
               {{"then_branch", branches}, {"else_branch", "g { output { name: 'v' } }"}}) +
      "input { name: 'i' } input { name: 'c' } input { name: 'v' } "
      "output { name: 'c' } output { name: 'w' } output { name: 'w' }";
  Add(OnnxNode("Loop", "turns - x", "last all", {{"body", "g { " + body + " }"}}));
  EXPECT_EQ(Run("last", Float(2)), "float[] 6");
  EXPECT_EQ(Run("all", Float(2)), "float[3] [2 4 6]");
}

// With every gate wide open, the cell adds up what it is given.
TEST_F(OnnxTest, AnLstmRunsBothWays) {
  Weights("w", Floats({2, 4, 1}, {0, 0, 0, 1, 0, 0, 0, 1}));
  Weights("r", Floats({2, 4, 1}, {0, 0, 0, 0, 0, 0, 0, 0}));
  Weights("b", Floats({2, 8}, {1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0}));
  const std::string relus = "strings: ['Relu', 'Relu', 'Relu', 'Relu', 'Relu', 'Relu']";
  Add(OnnxNode("LSTM", "x w r b", "y",
               {{"direction", "s: 'bidirectional'"}, {"activations", relus}}));
  ExpectNear(Must(Fetch("y", Floats({3, 1, 1}, {1, 2, 4}))),
             Floats({3, 2, 1, 1}, {1, 7, 3, 6, 7, 4}));
}

TEST_F(OnnxTest, AnOpThatWeLackFailsOnlyTheStepsThatNeedIt) {
  Add(OnnxNode("Novel", "x", "a") + OnnxNode("Neg", "a", "b") + OnnxNode("Neg", "x", "c:0"));
  EXPECT_EQ(Run("c:0", Float(1)), "float[] -1");
  EXPECT_THAT(Run("b", Float(1)), HasSubstr("does not have: 'onnx.Novel'"));
  Add(OnnxNode("Add", "x nowhere", "d"));
  EXPECT_THAT(Import(), FailsWith("no node makes 'nowhere' (at the Add node that makes 'd')"));
  EXPECT_THAT(onnx::Import("\x3a\x05junk", "", BuiltInRegistry()), FailsWith("not an ONNX model"));
}

TEST_F(OnnxTest, SoDoARefusedAttributeAndABranchThatUsesSuchAnOp) {
  const std::string branch = "g { " + OnnxNode("Neg", "a", "n") + "output { name: 'n' } }";
  Add(OnnxNode("Novel", "x", "a") + OnnxNode("IsNaN", "x", "test") +
      OnnxNode("If", "test", "b", {{"then_branch", branch}, {"else_branch", branch}}));
  EXPECT_THAT(Apply("MaxPool", "x", Float(1)), HasSubstr("onnx.MaxPool (a window in other"));
  EXPECT_THAT(Run("b", Float(1)), HasSubstr("onnx.If (it uses what an unsupported op makes)"));
  EXPECT_EQ(Apply("Neg", "x", Float(1)), "float[] -1");
}

TEST_F(OnnxTest, ItsResultCanBeFedIfItsTypeIsDeclared) {
  Add(OnnxNode("Novel", "x", "a") + OnnxNode("Neg", "a", "b") +
      "value_info { name: 'a' type { tensor_type { elem_type: 1 } } }");
  const auto plan = Must(Session(Must(Import())).Prepare({{"a"}, {"b"}}));
  EXPECT_EQ(Show(Must(plan->Run(std::array{Float(3)}))[0]), "float[] -3");
}

TEST_F(OnnxTest, AReductionMayLeaveAVectorForAProduct) {
  model.mutable_graph()->clear_input();
  Add("input { name: 'x' type { tensor_type { elem_type: 1 shape { dim {} dim {} } } } }");
  Numbers("first", {0});
  Add(OnnxNode("ReduceSum", "x first", "v", {{"keepdims", "i: 0"}}));
  EXPECT_EQ(Apply("MatMul", "v v", Floats({2, 2}, {1, 1, 2, 3})), "float[] 25");
}

TEST_F(OnnxTest, ExternalDataStaysInsideTheModelsDirectory) {
  const std::string bytes("skip\0\0\x80\x3f", 8);
  ASSERT_TRUE(LocalFileSystem().CreateDirectories(dir / "model").ok());
  for (const char* const name : {"model/w.bin", "secret"})
    ASSERT_TRUE(WriteFile(LocalFileSystem(), dir / name, bytes).ok());
  std::filesystem::create_symlink(dir / "secret", dir / "model/link");
  Add("initializer { name: 'w' data_type: 1 data_location: 1 external_data { key: 'location' "
      "value: 'w.bin' } "
      "external_data { key: 'offset' value: '4' } }");
  EXPECT_EQ(Run("w", Float(0)), "float[] 1");
  proto::onnx::Tensor& tensor = *model.mutable_graph()->mutable_initializer(0);
  tensor.mutable_external_data(1)->set_value("6");
  EXPECT_THAT(Import(), FailsWith("it has 2 bytes from offset 6, and its shape needs 4"));
  for (const std::string& location :
       {std::string("../secret"), dir / "secret", std::string("link")}) {
    tensor.mutable_external_data(0)->set_value(location);
    EXPECT_THAT(Import(), FailsWith("is outside the model's directory"));
  }
}

TEST_F(OnnxTest, AHuggingFaceSnapshotMayLinkToItsOwnBlobsAlone) {
  for (const char* const folder : {"models--a/blobs", "models--a/snapshots/1/onnx",
                                   "models--b/blobs", "c/blobs", "c/snapshots/1"})
    std::filesystem::create_directories(dir / folder);
  for (const char* const name :
       {"models--a/blobs/w", "models--a/token", "models--b/blobs/w", "c/blobs/w"})
    ASSERT_TRUE(WriteFile(LocalFileSystem(), dir / name, std::string("\0\0\x80\x3f", 4)).ok());
  Add("initializer { name: 'w' data_type: 1 data_location: 1 external_data { key: 'location' } }");
  const auto import = [&](const std::string& folder, const std::string& location,
                          const char* target) {
    std::filesystem::remove(dir / (folder + "/data"));
    std::filesystem::create_symlink(target, dir / (folder + "/data"));
    model.mutable_graph()->mutable_initializer(0)->mutable_external_data(0)->set_value(location);
    return onnx::Import(model.SerializeAsString(), dir / folder, BuiltInRegistry());
  };
  const std::string own = "models--a/snapshots/1/onnx";
  EXPECT_THAT(Must(import(own, "data", "../../../blobs/w")).data_files, SizeIs(1));
  const auto is_refused = FailsWith("is outside the model's directory");
  EXPECT_THAT(import(own, "../../../blobs/w", "../../../blobs/w"), is_refused);
  EXPECT_THAT(import(own, "data", "../../../token"), is_refused);
  EXPECT_THAT(import(own, "data", "../../../../models--b/blobs/w"), is_refused);
  EXPECT_THAT(import("c/snapshots/1", "data", "../../blobs/w"), is_refused);
}

TEST_F(OnnxTest, NodesMayComeInAnyOrderButNotInACycle) {
  const std::string branch = "g { " + OnnxNode("Neg", "late", "n") + "output { name: 'n' } }";
  Add(OnnxNode("If", "test", "y", {{"then_branch", branch}, {"else_branch", branch}}) +
      OnnxNode("IsNaN", "x", "test") + OnnxNode("Add", "x x", "late"));
  EXPECT_EQ(Run("y", Float(2)), "float[] -4");
  Add(OnnxNode("Neg", "b", "a") + OnnxNode("Neg", "a", "b"));
  EXPECT_THAT(Import(), FailsWith("the graph has a cycle, on which 'b' depends"));
}

TEST_F(OnnxTest, AnOpIsKnownByItsDomainAndVersion) {
  EXPECT_THAT(Apply("com.example.Neg", "x", Float(1)), HasSubstr("'com.example.Neg' (at node"));
  EXPECT_THAT(Apply("com.microsoft.Gelu", "x", Float(0)), "float[] 0");
  EXPECT_THAT(Apply("Negg", "x", Float(1)), testing::Not(HasSubstr("did you mean")));
  proto::onnx::Opset& future = *model.add_opset_import();
  future.set_domain("com.microsoft");
  future.set_version(2);
  EXPECT_THAT(Apply("com.microsoft.Gelu", "x", Float(0)), HasSubstr("does not have"));
}

// The shape is over the limit on a tensor, so allocating first would give another error.
TEST_F(OnnxTest, ValuesAreCountedBeforeMemoryIsSetAside) {
  ASSERT_TRUE(LocalFileSystem().CreateDirectories(dir / "model").ok());
  ASSERT_TRUE(WriteFile(LocalFileSystem(), dir / "model/w.bin", "four").ok());
  for (const char* const values :
       {"data_type: 1 raw_data: 'four'", "data_type: 1 float_data: 1", "data_type: 7 int64_data: 1",
        "data_type: 8 string_data: 'a'",
        "data_type: 1 data_location: 1 external_data { key: 'location' value: 'w.bin' }"}) {
    model.mutable_graph()->clear_initializer();
    Add(absl::StrCat("initializer { name: 'w' dims: 100000000000 ", values, " }"));
    EXPECT_THAT(Import(), FailsWith("and its shape needs")) << values;
  }
}

class TapLog final : public Listener {
 public:
  void OnTap(const TapEvent& tap) override { means[std::string(tap.tag)] = tap.statistics.mean; }

  // Runs the step with one tap, and returns its first fetch.
  Tensor Run(const std::shared_ptr<const Graph>& graph, const StepSpec& step,
             const std::string& pattern, const Tensor& feed) {
    Listener* const self = this;
    const StepSpec tapped = Must(AddTaps(graph, step, std::vector<Tap>{{pattern}}));
    return Must(Must(Session(graph).Prepare(tapped))->Run({&feed, 1}, {&self, 1}))[0];
  }

  std::map<std::string, double> means;
};

// Names that look like outputs, control inputs, globs, each other, and what graphtap generates.
std::vector<std::string> ListAwkwardNames() {
  return {"s",
          "s:0",
          "s:1",
          "s:output:0",
          "s:z:0",
          "a:b:1",
          ":",
          "^s",
          "_s",
          "\"s",
          "\\s",
          "\ns",
          "\xff",
          "\xfe",
          "s[0]",
          "*",
          "s/SplitV",
          "s/SplitV:1",
          "s:0/SplitV:output:1",
          "s/Const",
          "/Placeholder",
          "result0",
          "s/subscription/Identity",
          std::string(5000, 'l'),
          std::string(5001, 'l')};
}

// From `source`, which holds 1 and 2, it splits the first two names. Each later one is the sum of
// the one before and the first, so that name k holds k + 1.
std::string CountThrough(const std::string& source, const std::vector<std::string>& names) {
  std::string text = OnnxNode("Split", source, names[0] + " " + names[1]);
  for (size_t k = 2; k < names.size(); ++k)
    text += OnnxNode("Add", names[k - 1] + " " + names[0], names[k]);
  return text;
}

TEST_F(OnnxTest, AnyNameCanBeFedFetchedAndTapped) {
  const std::vector<std::string> names = ListAwkwardNames();
  Add(CountThrough("x", names) + OnnxNode("Neg", names.back(), "y"));
  const auto graph = Must(Import());
  const Tensor x = Floats({2}, {1, 2});
  const auto count = static_cast<float>(names.size());
  for (size_t k = 0; k < names.size(); ++k) {
    SCOPED_TRACE(absl::CEscape(names[k].substr(0, 30)));
    const auto own = static_cast<float>(k + 1);
    ExpectNear(Must(Fetch(names[k], x)), Floats({1}, {own}));
    const auto optimized = Must(Optimize(graph, {{}, {names[k]}})).graph;
    ExpectNear(Must(Must(Session(optimized).Prepare({{"x"}, {names[k]}}))->Run({&x, 1}))[0],
               Floats({1}, {own}));
    TapLog log;
    ExpectNear(log.Run(graph, {{"x"}, {"y"}}, names[k], x), Floats({1}, {-count}));
    EXPECT_THAT(log.means, ElementsAre(testing::Pair(names[k], own)));
    if (k == 0) continue;
    const auto cut = Must(Session(graph).Prepare({{"x", names[k]}, {"y"}}));
    ExpectNear(Must(cut->Run(std::array{x, Floats({1}, {own + 100})}))[0],
               Floats({1}, {-count - 100}));
  }
}

TEST_F(OnnxTest, AnyNameCanBeInABranchOrAFunction) {
  std::vector<std::string> names = ListAwkwardNames();
  const Tensor x = Floats({2}, {1, 2});
  const Tensor wanted = Floats({1}, {static_cast<float>(names.size())});
  const proto::onnx::Model start = model;
  for (size_t turn = 0; turn < names.size(); ++turn) {
    SCOPED_TRACE(absl::StrCat("turn ", turn));
    model = start;
    const std::string branch = absl::StrCat("g { ", CountThrough("x", names), "output { ",
                                            Each("name", names.back()), " } }");
    Function("F", CountThrough("a", names) + OnnxNode("Identity", names.back(), "b"));
    // The last two have the names that the function's own tensors would get.
    Add(OnnxNode("Size", "x", "size") + OnnxNode("Cast", "size", "yes", {{"to", "i: 9"}}) +
        OnnxNode("If", "yes", "chosen", {{"then_branch", branch}, {"else_branch", branch}}) +
        OnnxNode("F", "x", "called") + OnnxNode("Neg", "x", "called/s") +
        OnnxNode("Neg", "x", "called/b"));
    ExpectNear(Must(Fetch("chosen", x)), wanted);
    ExpectNear(Must(Fetch("called", x)), wanted);
    EXPECT_EQ(Run("called/b", x), "float[2] [-1 -2]");
    TapLog log;
    ExpectNear(log.Run(Must(Import()), {{"x"}, {"chosen"}}, names[1], x), wanted);
    EXPECT_THAT(log.means, ElementsAre(testing::Pair(testing::_, 2)));
    std::ranges::rotate(names, names.begin() + 1);
  }
}

TEST_F(OnnxTest, AFunctionIsKnownByItsOverloadAndHasItsOwnOpset) {
  Function("F", "overload: 'minus' " + OnnxNode("Neg", "a", "b"));
  Function("F", "overload: 'old' opset_import { version: 11 } " + OnnxNode("Softmax", "a", "b"));
  Function("F", OnnxNode("Softmax", "a", "b"));
  for (const std::string overload : {"minus", "old", "", "unknown"})
    Add("node { op_type: 'F' input: 'x' output: 'y" + overload + "' overload: '" + overload +
        "' }");
  const Tensor x = Floats({1, 2, 1}, {3, 3});
  ExpectNear(Must(Fetch("yminus", x)), Floats({1, 2, 1}, {-3, -3}));
  ExpectNear(Must(Fetch("yold", x)), Floats({1, 2, 1}, {0.5, 0.5}));
  ExpectNear(Must(Fetch("y", x)), Floats({1, 2, 1}, {1, 1}));
  EXPECT_THAT(Run("yunknown", x), HasSubstr("does not have: 'onnx.F:unknown'"));
  Function("F", OnnxNode("Abs", "a", "b"));
  EXPECT_THAT(Import(), FailsWith("the function 'F' is defined twice"));
}

TEST_F(OnnxTest, AGraphThatIsHandedToAFunctionSeesItsCallersNames) {
  Function("F", OnnxNode("Abs", "a", "t") + OnnxNode("IsNaN", "a", "no") +
                    OnnxNode("If", "no", "b",
                             {{"then_branch", "ref_attr_name: 'g'"},
                              {"else_branch", "ref_attr_name: 'g'"}}));
  Add(OnnxNode("Neg", "x", "t"));
  EXPECT_EQ(Apply("F", "x", Float(2), {{"g", "g { output { name: 't' } }"}}), "float[] -2");
}

TEST_F(OnnxTest, SparseTensorsAreReadAndSegmentsAreRefused) {
  const std::string values =
      "dims: [2, 2] values { name: 'w' data_type: 1 dims: 2 float_data: [5, 6] } ";
  Add("sparse_initializer { " + values + "indices { data_type: 7 dims: 2 int64_data: [1, 2] } }");
  EXPECT_EQ(Run("w", Float(0)), "float[2,2] [[0 5]\n [6 0]]");
  EXPECT_EQ(Apply("Constant", "", Float(0),
                  {{"sparse_value",
                    "sparse_tensor { " + values +
                        "indices { data_type: 7 dims: [2, 2] int64_data: [0, 0, 1, 1] } }"}}),
            "float[2,2] [[5 0]\n [0 6]]");
  Add("initializer { name: 'part' data_type: 1 float_data: 1 segment: '' }");
  EXPECT_THAT(Import(), FailsWith("stored in segments is not supported"));
  model.mutable_opset_import(0)->set_version(27);
  EXPECT_THAT(Import(), FailsWith("it has opset 27,"));
}

TEST_F(OnnxTest, AnInitializerThatIsAnInputIsOnlyItsDefault) {
  Weights("power", Float(2));
  Numbers("axes", {0});
  Add("input { name: 'power' } input { name: 'axes' } " + OnnxNode("Pow", "x power", "raised") +
      OnnxNode("Squeeze", "raised axes", "y"));
  const Signature signature = Must(Load()).signatures.at("serving_default");
  EXPECT_THAT(signature.inputs, ElementsAre(testing::Key("x")));
  EXPECT_THAT(signature.optional_inputs, ElementsAre(testing::Key("axes"), testing::Key("power")));
  const Tensor x = Floats({1, 2, 1}, {2, 3});
  EXPECT_EQ(Run("y", x), "float[2,1] [[4]\n [9]]");
  const auto plan = Must(Session(Must(Import())).Prepare({{"x", "power", "axes"}, {"y"}}));
  EXPECT_EQ(Show(Must(plan->Run(std::array{x, Float(3), Tensor::Of<int64_t>({1}, {2})}))[0]),
            "float[1,2] [[8 27]]");
}

TEST_F(OnnxTest, AConstantThatWasBuiltInCannotBeFed) {
  Numbers("axes", {0});
  Add(OnnxNode("Identity", "axes", "same") + OnnxNode("Squeeze", "x same", "y"));
  for (const char* const name : {"axes", "same"}) {
    EXPECT_THAT(Session(Must(Import())).Prepare({{"x", name}, {"y"}}),
                FailsWith("is a constant that was built into its readers"));
  }
}

TEST_F(OnnxTest, AWeightThatIsAnInputIsStillPackedAndQuantized) {
  Weights("w", RandomFloats({64, 64}));
  Add("input { name: 'w' } " + OnnxNode("Gemm", "x w", "y", {{"transB", "i: 1"}}));
  OpCounter ops;
  Must(Fetch("y", RandomFloats({1, 64}), {.profiler = &ops}));
  EXPECT_THAT(ops.counts, ElementsAre(testing::Key("MatMul")));
  const auto made = Must(Quantize(Must(Import()), {{}, {"y"}}, {})).graph;
  EXPECT_EQ(std::ranges::count(made->nodes(), "Dequantize", &Node::op), 1);
}

TEST_F(OnnxTest, BeforeOpset7AnOperandLinesUpWithAnAxis) {
  const Tensor x = Floats({1, 2, 2}, {-1, -2, -3, 4});
  Weights("v", Floats({2}, {2, 3}));
  Weights("one", Floats({1}, {5}));
  Add(OnnxNode("PRelu", "x v", "leaked") + OnnxNode("PRelu", "x one", "shared"));
  ExpectNear(Must(Fetch("leaked", x)), Floats({1, 2, 2}, {-2, -6, -6, 4}));
  model.mutable_opset_import(0)->set_version(6);
  ExpectNear(Must(Fetch("leaked", x)), Floats({1, 2, 2}, {-2, -4, -9, 4}));
  ExpectNear(Must(Fetch("shared", x)), Floats({1, 2, 2}, {-5, -10, -15, 4}));
  for (const char* const op : {"Add", "Pow"})
    Add(OnnxNode(op, "x v", op, {{"broadcast", "i: 1"}, {"axis", "i: 1"}}));
  ExpectNear(Must(Fetch("Add", x)), Floats({1, 2, 2}, {1, 0, 0, 7}));
  ExpectNear(Must(Fetch("Pow", x)), Floats({1, 2, 2}, {1, 4, -27, 64}));
}

// The values are ONNX Runtime's, but for the pooling's.
TEST_F(OnnxTest, InfinitiesAndNansGoWhereTheyDoInOnnxRuntime) {
  Weights("zero", Float(0));
  Weights("one", Floats({1, 1}, {1}));
  Add(OnnxNode("Clip", "x zero", "clipped") + OnnxNode("Exp", "x", "power") +
      OnnxNode("Log", "power", "back") +
      OnnxNode("Gemm", "one one x", "product", {{"beta", "f: 0"}}) +
      OnnxNode("MaxPool", "x", "most", {{"kernel_shape", "ints: 2"}}));
  ExpectNear(Must(Fetch("clipped", Floats({2}, {INFINITY, NAN}))), Floats({2}, {FLT_MAX, NAN}));
  ExpectNear(Must(Fetch("back", Floats({2}, {-90, -INFINITY}))), Floats({2}, {-90, -INFINITY}));
  Add("initializer { name: 'middle' data_type: 3 int32_data: 0 }");
  EXPECT_EQ(Apply("QuantizeLinear", "x one middle", Floats({1, 1}, {NAN})), "int8[1,1] [[-128]]");
  ExpectNear(Must(Fetch("product", Float(NAN))), Floats({1, 1}, {1}));
  ExpectNear(Must(Fetch("most", Floats({1, 1, 3}, {1, 2, NAN}))), Floats({1, 1, 2}, {2, NAN}));
}

// In short floats, each would overflow or stop growing on its way.
TEST_F(OnnxTest, OpsOnShortFloatsAccumulateInFloats) {
  struct Case {
    std::string op;
    std::string inputs;
    Tensor x;
    Tensor wanted;
  };
  const Tensor sides = Floats({2}, {384, 512});
  const Tensor large = Floats({1, 1, 2}, {49152, 49152});
  const Tensor terms = Floats({5}, {4096, 0.5, 0.5, 0.5, -4096});
  const std::vector<Case> cases = {
      {"ReduceL2", "x", sides, Floats({1}, {640})},
      {"LpNormalization", "x", sides, Floats({2}, {0.6, 0.8})},
      {"ReduceLogSum", "x", large, Floats({1, 1, 1}, {11.496})},
      {"ReduceMean", "x", large, Floats({1, 1, 1}, {49152})},
      {"GlobalAveragePool", "x", large, Floats({1, 1, 1}, {49152})},
      {"Mean", "x x", large, large},
      {"CumSum", "x first", terms, Floats({5}, {4096, 4096, 4096, 4096, 1.5})}};
  Weights("first", Tensor::Scalar<int64_t>(0));
  for (const Case& each : cases) Add(OnnxNode(each.op, each.inputs, each.op));
  for (const auto& [dtype, number] : {std::pair(DType::kHalf, 10), {DType::kBfloat16, 16}}) {
    model.mutable_graph()->mutable_input(0)->mutable_type()->mutable_tensor_type()->set_elem_type(
        number);
    for (const Device target : {Device::kCpu, Device::kGpu}) {
      device = target;
      for (const Case& each : cases) {
        SCOPED_TRACE(absl::StrCat(each.op, " of ", DTypeName(dtype)));
        const Tensor got = Must(Fetch(each.op, Must(CastTo(each.x, dtype))));
        EXPECT_EQ(got.dtype(), dtype);
        ExpectNear(got, each.wanted, 4e-3);
      }
    }
  }
}

// The values are ONNX Runtime's.
TEST_F(OnnxTest, HalvesAreNotRoundedBetweenTwoOpsThatCompute) {
  const std::map<std::string, std::string> to_half = {{"to", "i: 10"}};
  Add(OnnxNode("Cast", "x", "h", to_half) + OnnxNode("Mul", "h h", "square") +
      OnnxNode("Transpose", "square", "moved") + OnnxNode("Sqrt", "moved", "root") +
      OnnxNode("Transpose", "moved", "again") + OnnxNode("Sqrt", "again", "late") +
      OnnxNode("Cast", "h", "back", {{"to", "i: 1"}}));
  for (const char* const passes : {"on", "off"}) {
    options.disabled_passes = Must(ParseDisabledPasses(passes));
    EXPECT_EQ(Run("root", Float(300)), "half[] 300");
    EXPECT_EQ(Run("square", Float(300)), "half[] inf");
    EXPECT_EQ(Run("late", Float(300)), "half[] inf");
    EXPECT_EQ(Run("back", Float(2049)), "float[] 2048");
  }
  const auto graph = Must(Import());
  EXPECT_EQ(Show(TapLog().Run(graph, {{"x"}, {"root"}}, "square", Float(300))), "half[] 300");
  const auto cut = Must(Session(graph).Prepare({{"square"}, {"root"}}));
  EXPECT_EQ(Show(Must(cut->Run(std::array{Must(CastTo(Float(9), DType::kHalf))}))[0]), "half[] 3");
}

}  // namespace
}  // namespace graphtap
