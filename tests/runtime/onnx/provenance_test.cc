// An ONNX model is spoken of in its own names, and in those of the PyTorch code that made it.

#include "graphtap/runtime/inspect.h"
#include "graphtap/runtime/taps.h"
#include "recorder/source_lines.h"
#include "tests/runtime/onnx/onnx_fixture.h"

namespace graphtap {
namespace {

// Adds to a node's text what PyTorch's exporter would.
std::string InModule(std::string node, const std::string& module, const std::string& trace = "") {
  node.resize(node.rfind('}'));
  return absl::StrCat(node, "metadata_props { key: 'pkg.torch.onnx.name_scopes' value: \"['', '",
                      module,
                      "', 'op']\" } metadata_props { key: 'pkg.torch.onnx.stack_trace' value: '",
                      absl::CEscape(trace), "' } } ");
}

class Remarks final : public Listener {
 public:
  void OnPrint(const PrintEvent& print) override {
    lines.push_back(absl::StrCat(print.node, ": ", print.text));
  }
  void OnFailure(const FailureEvent& failure) override {
    lines.push_back(absl::StrCat(failure.node, ": ", failure.text));
  }
  void OnNumerics(const NumericsEvent& event) override {
    lines.push_back(absl::StrCat(event.node, ": ", event.text));
  }
  void OnTap(const TapEvent& tap) override { lines.emplace_back(tap.tag); }

  std::vector<std::string> Hear(const std::shared_ptr<const Graph>& graph, const Tensor& x,
                                const std::vector<Tap>& taps = {}) {
    Listener* const self = this;
    const StepSpec step = Must(AddTaps(graph, {{"x"}, {"y"}, {}, NumericsCheck::kRecord}, taps));
    Must(Session(graph).Prepare(step))->Run({&x, 1}, {&self, 1}).IgnoreError();
    return std::exchange(lines, {});
  }

  std::vector<std::string> lines;
};

TEST_F(OnnxTest, ANanIsBlamedOnTheOnnxOpWithItsOwnInputs) {
  Weights("w", Floats({1, 1}, {1e30}));
  Add(OnnxNode("Transpose", "x", "turned") +
      OnnxNode("Gemm", "turned w x", "y", {{"transB", "i: 1"}}));
  EXPECT_THAT(Remarks().Hear(Must(Import()), Floats({1, 1}, {1e30})),
              ElementsAre("y: Gemm made Inf; output: 1 Inf; input 'turned' (float [1,1]): 1e+30; "
                          "input 'w' (float [1,1]): 1e+30"));
}

TEST_F(OnnxTest, AnOpThatAbsorbsAnInfinityIsBlamedForItsOwnNan) {
  Weights("d", Floats({2}, {1, 0}));
  Add(OnnxNode("Log", "x", "log") + OnnxNode("Div", "d log", "y"));
  EXPECT_THAT(Remarks().Hear(Must(Import()), Floats({2}, {0, 1})),
              ElementsAre(testing::StartsWith("y: Div made NaN")));
}

TEST_F(OnnxTest, ANanThatWasQuantizedIsStillBlamed) {
  Weights("scale", Float(0.1));
  Add(OnnxNode("Sqrt", "x", "root") + OnnxNode("QuantizeLinear", "root scale", "q") +
      OnnxNode("DequantizeLinear", "q scale", "real") + OnnxNode("Neg", "real", "y"));
  EXPECT_THAT(Remarks().Hear(Must(Import()), Floats({2}, {-1, 4})),
              ElementsAre(testing::StartsWith("root: Sqrt made NaN")));
}

TEST_F(OnnxTest, ANanThatIsReplacedAmongIntegersIsNotBlamed) {
  Numbers("zero", {0});
  Add(OnnxNode("Sqrt", "x", "root") + OnnxNode("IsNaN", "root", "is_nan") +
      OnnxNode("Cast", "root", "whole", {{"to", "i: 7"}}) +
      OnnxNode("Where", "is_nan zero whole", "y"));
  EXPECT_THAT(Remarks().Hear(Must(Import()), Floats({2}, {-1, 4})), IsEmpty());
}

TEST_F(OnnxTest, EachSequenceKeepsTheOriginsOfItsOwnItems) {
  Add(OnnxNode("Sqrt", "x", "root") + OnnxNode("SequenceConstruct", "root root", "kept") +
      OnnxNode("Log", "x", "log") + OnnxNode("SequenceConstruct", "log", "dropped") +
      OnnxNode("SequenceLength", "dropped", "count") +
      OnnxNode("Cast", "count", "factor", {{"to", "i: 1"}}) +
      OnnxNode("ConcatFromSequence", "kept", "joined", {{"axis", "i: 0"}}) +
      OnnxNode("Mul", "joined factor", "y"));
  EXPECT_THAT(Remarks().Hear(Must(Import()), Floats({2}, {-1, 4})),
              ElementsAre(testing::StartsWith("root: Sqrt made NaN")));
}

TEST_F(OnnxTest, AnErrorInAFusedSumNamesTheSum) {
  Weights("w", RandomFloats({2, 3}));
  Add(OnnxNode("Gemm", "x w", "product") + OnnxNode("Add", "product x", "y"));
  EXPECT_THAT(Run("y", RandomFloats({1, 2})), HasSubstr("(at node 'y', op Add)"));
}

TEST_F(OnnxTest, AModulesPatternPassesOverWeightsAndSharedMasks) {
  Weights("layer.0.bias", Float(1));
  Add(OnnxNode("IsNaN", "x", "is_hidden") +
      InModule(OnnxNode("Where", "is_hidden layer.0.bias x", "mask"), "layer.0") +
      InModule(OnnxNode("Add", "x mask", "first"), "layer.0") +
      InModule(OnnxNode("Add", "first mask", "y"), "layer.1"));
  const auto graph = Must(Import());
  EXPECT_THAT(Must(MatchTap(graph, {{"x"}, {"y"}}, "layer.*")).tensors, ElementsAre("first", "y"));
  EXPECT_THAT(Must(MatchTap(graph, {{"x"}, {"y"}}, "*.bias")).tensors, ElementsAre("layer.0.bias"));
}

TEST_F(OnnxTest, PatternsFindOnlyTheModelsTensorsAndModulesTheirOutputs) {
  Add(InModule(OnnxNode("Gelu", "x", "inner"), "net.layer.0.act") +
      InModule(OnnxNode("Neg", "inner", "out"), "net.layer.0") +
      InModule(OnnxNode("Elu", "out", "y", {{"alpha", "f: 2"}}), "net.layer.10"));
  const auto graph = Must(Import());
  const auto match = [&](const char* pattern) { return MatchTap(graph, {{"x"}, {"y"}}, pattern); };
  EXPECT_THAT(Must(match("*")).tensors, ElementsAre("x", "inner", "out", "y"));
  EXPECT_THAT(Must(match("net.layer.0")).tensors, ElementsAre("out"));
  EXPECT_THAT(Must(match("net.layer")).tensors, ElementsAre("y"));
  EXPECT_THAT(match("net.layer.1"), FailsWith("did you mean 'net.layer.0'"));
  EXPECT_THAT(Remarks().Hear(graph, Float(1), {{"*.act"}, {"net.layer.0"}}),
              ElementsAre("net.layer.0.act", "net.layer.0"));
  ASSERT_TRUE(WriteFile(LocalFileSystem(), dir / "m.onnx", model.SerializeAsString()).ok());
  const LoadedModel loaded = Must(LoadModel(dir / "m.onnx"));
  std::vector<std::string> ops;
  const Inspection found = Must(Inspect(loaded, {{}, {"y"}}));
  ops.reserve(found.nodes.size());
  for (const NodeFacts& facts : found.nodes) ops.emplace_back(facts.node->shown_op());
  EXPECT_THAT(ops, ElementsAre("input", "Gelu", "Neg", "Elu"));
}

TEST_F(OnnxTest, TheSourceIsTheInnermostLineOfTheUsersOwn) {
  Add(InModule(
      OnnxNode("Neg", "x", "y"), "bert.pooler",
      "File \"/app/model.py\", line 12, in forward\n    h = self.bert(x)\n"
      "  File \"/env/site-packages/lib/bert.py\", line 80, in forward\n    return self.dense(h)\n"
      "  File \"/env/site-packages/torch/nn/linear.py\", line 5, in forward\n    return "
      "F.linear(h)"));
  Add(R"(node { name: '/layer1/layer1.0/relu/Relu' op_type: 'Relu' input: 'x' output: 'old'
                doc_string: 'a/torch/nn/f.py(3): relu\nnet.py(7): block\nnet.py(20): forward\n' })");
  SourceLines sources(dir / "m.onnx", Must(Import()));
  EXPECT_EQ(sources.Explain("y", "").ToString(),
            "\n  at /app/model.py:12: h = self.bert(x)"
            "\n  trace: model.py:12 in forward > lib/bert.py:80 in forward\n  module: bert.pooler");
  EXPECT_EQ(sources.Explain("old", "").ToString(),
            "\n  at net.py:7\n  trace: net.py:20 in forward > net.py:7 in block\n  module: "
            "layer1.0.relu");
}

TEST_F(OnnxTest, OurPrintAndAssertHandTheirInputOn) {
  Weights("zero", Float(0));
  Add(OnnxNode("graphtap.Print", "x", "shown", {{"message", "s: 'x is '"}}) +
      OnnxNode("Greater", "shown zero", "positive") +
      OnnxNode("graphtap.Assert", "shown positive", "y",
               {{"message", "s: 'negative'"}, {"name", "s: 'signs'"}}));
  const auto graph = Must(Import());
  EXPECT_THAT(Remarks().Hear(graph, Floats({2}, {1, 2})), ElementsAre("shown: x is [1 2]"));
  EXPECT_THAT(Remarks().Hear(graph, Floats({2}, {1, -2})),
              ElementsAre("shown: x is [1 -2]", "signs: assertion failed: [negative] [1 -2]"));
  EXPECT_EQ(Run("y", Float(3)), "float[] 3");
}

}  // namespace
}  // namespace graphtap
