#include "graphtap/runtime/kernel.h"
#include "tests/runtime/run_graph.h"

namespace graphtap {
namespace {

constexpr absl::string_view kOne =
    R"(node { name: "one" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } } })";

std::string Fetch(const std::string& text, const std::string& tensor) {
  const auto graph = Graph::Parse(text);
  const auto plan = graph.ok() ? Session(*graph).Prepare({.fetches = {tensor}}) : graph.status();
  return plan.ok() ? Show(Must((*plan)->Run())[0]) : plan.status().ToString();
}

TEST(GraphTest, LoadsTextAsAPersonTypesIt) {
  EXPECT_EQ(Fetch("\xef\xbb\xbf\r\n# Consumers first.\rnode { name: 'two' op: 'AddV2' input: "
                  "['one', 'one:0'] }\r\n" +
                      std::string(kOne),
                  "two"),
            "float[] 2");
}

TEST(GraphTest, LoadsWhatTheBuilderSerializes) {
  GraphBuilder builder;
  builder.Add({"neg", "Neg", {builder.Const("c", Ints({2}, {1, -2}))}});
  EXPECT_EQ(Fetch(builder.Serialize(), "neg:0"), "int32[2] [-1 2]");
  EXPECT_THAT(Fetch(builder.Serialize().substr(0, 20), "neg"), HasSubstr("cut off"));
}

TEST(GraphTest, AShortValueListRepeatsItsLast) {
  EXPECT_EQ(Fetch(R"(node { name: "c" op: "Const" attr { key: "value" value { tensor {
                       dtype: DT_INT32 tensor_shape { dim { size: 4 } } int_val: [1, 7] } } } })",
                  "c"),
            "int32[4] [1 7 7 7]");
}

TEST(GraphTest, EachMistakeIsNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {R"(name: "one" op: "NoOp")", "two nodes have the name 'one'"},
      {R"(name: "a b" op: "NoOp")", "'a b' is not a valid node name"},
      {R"(op: "NoOp")", "node number 2 has no name"},
      {R"(name: "n")", "node 'n' has no op"},
      {R"(nmae: "n")", "line 2, column"},
      {R"(name: "n" op: "Neg" input: "onr")",
       "no node 'onr'; did you mean 'one'? (at node 'n', op Neg)"},
      {R"(name: "n" op: "Neg" input: "one:1")", "no input 'one:1': that node has 1 output"},
      {R"(name: "n" op: "Neg" input: "one:-1")", "no node 'one:-1'"},
      {R"(name: "n" op: "Neg" input: ["^one", "one"])", "must come before the control inputs"},
      {R"(name: "n" op: "NoOp" input: "^one:0")", "must name a node"},
      {R"(name: "n" op: "Neg")", "takes 1 input, and the node has 0"},
      {R"(name: "n" op: "Neg" input: "m" } node { name: "m" op: "Neg" input: "n")",
       "cycle: 'n' needs 'm' needs 'n'"},
      {R"(name: "n" op: "Negg" input: "one")",
       "NOT_FOUND: the step needs ops that graphtap does not have: 'Negg' (at node 'n'; did you "
       "mean 'Neg'?)"},
      {R"(name: "n" op: "Cast" input: "one")", "the attribute 'DstT' is missing"},
      {R"(name: "n" op: "Print" input: "one" attr { key: "firstn" value { i: 1 } })",
       "did you mean 'first_n'?"},
      {R"(name: "n" op: "Print" input: "one" attr { key: "first_n" value { s: "1" } })",
       "given as 'i', not 's'"},
      {R"(name: "n" op: "Neg" input: "one" attr { key: "T" value { type: DT_INT32 } })",
       "input 0 ('one') is float, and must be int32"},
      {R"(name: "n" op: "AddN" input: "one" attr { key: "N" value { i: 2 } })",
       "call for 2 inputs, and the node has 1"},
      {R"(name: "n" op: "Unpack" input: "one" attr { key: "num" value { i: 4000000000 } })",
       "over 16000000 tensors"},
      {R"(name: "n" op: "Assign" input: ["one", "one"])", "must be a variable of float"},
      {R"(name: "n" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT int_val: 1 } } })",
       "wrong field"},
      {R"(name: "n" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: [1, 2] } } })",
       "2 values do not fit"},
      {R"(name: "n" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 99999999999 } } } } })",
       "RESOURCE_EXHAUSTED"},
  };
  for (const auto& [node, error] : mistakes) {
    EXPECT_THAT(Fetch(absl::StrCat(kOne, "\nnode { ", node, " }"), "n"), HasSubstr(error)) << node;
  }
  EXPECT_THAT(Fetch("", "n"), HasSubstr("no GraphDef nodes"));
  EXPECT_THAT(Fetch(std::string("\xff\xfen\0", 4), "n"), HasSubstr("UTF-16"));
}

TEST(GraphTest, OutputsFollowNumberAndListAttributes) {
  GraphBuilder builder;
  builder.Add(
      {"parts", "Unpack", {builder.Placeholder("x", DType::kInt64)}, {{"num", int64_t{3}}}});
  builder.Add({"both", "IdentityN", {"parts:2", builder.Placeholder("s", DType::kString)}});
  const auto graph = Must(builder.Build());
  EXPECT_THAT(graph->nodes()[Must(graph->FindNode("parts"))].outputs, SizeIs(3));
  EXPECT_THAT(graph->nodes().back().outputs,
              ElementsAre(FieldsAre(DType::kInt64, false), FieldsAre(DType::kString, false)));
}

TEST(GraphTest, AVeryLongChainNeedsNoStack) {
  GraphBuilder builder;
  std::string last = builder.Const("n0", Ints({}, {1}));
  for (int i = 1; i <= 50'001; ++i) last = builder.Add({absl::StrCat("n", i), "Neg", {last}});
  EXPECT_EQ(Fetch(builder.Serialize(), last), "int32[] -1");
}

absl::Status Answer(KernelContext& context) {
  context.set_output(0, Tensor::Scalar(42));
  return absl::OkStatus();
}

TEST(RegistryTest, RunsAUsersOp) {
  Registry registry = BuiltInRegistry();
  registry.Add(OpDef("Answer").Output("y", DType::kInt32), Stateless(Answer));
  GraphBuilder builder;
  builder.Add({"n", "Neg", {builder.Add({"a", "Answer"})}});
  const auto plan = Must(Session(Must(builder.Build(registry))).Prepare({.fetches = {"n"}}));
  EXPECT_EQ(Show(Must(plan->Run())[0]), "int32[] -42");
}

TEST(RegistryTest, APassGoesByTheTraitsOfAUsersOp) {
  for (const bool forwards : {false, true}) {
    OpDef op = PureOp("Copy(x: int32) -> (y: int32)");
    if (forwards) op.ForwardsInputs();
    Registry registry = BuiltInRegistry();
    registry.Add(op, Stateless(Answer));  // The kernel breaks the promise, which shows if it runs.
    GraphBuilder builder;
    builder.Add({"n", "Copy", {builder.Placeholder("x", DType::kInt32)}});
    const auto plan = Must(Session(Must(builder.Build(registry))).Prepare({{"x"}, {"n"}}));
    EXPECT_EQ(Show(Must(plan->Run({{Tensor::Scalar(7)}}))[0]),
              forwards ? "int32[] 7" : "int32[] 42");
  }
}

TEST(RegistryTest, EveryFusedFormIsAnOpThatTakesFusedOps) {
  std::set<std::string> fused_ops;
  for (const auto& [family, ops] : BuiltInRegistry().ListOps()) {
    for (const OpDef* const op : ops) {
      if (!op->fused_op.empty()) fused_ops.insert(op->fused_op);
    }
  }
  EXPECT_THAT(fused_ops, testing::SizeIs(6));
  for (const std::string& name : fused_ops) {
    const OpDef* const op = BuiltInRegistry().FindOp(name);
    ASSERT_NE(op, nullptr) << name;
    EXPECT_TRUE(op->attrs.contains("fused_ops")) << name;
    EXPECT_EQ(op->fused_op, name);
  }
}

TEST(RegistryTest, ADuplicateNamesTheFirstOnesFileAndLine) {
  Registry registry;
  const int line = __LINE__ + 1;
  registry.Add(OpDef("Answer"), Stateless(Answer));
  Registry other = registry;
  registry.Add(OpDef("Answer"), Stateless(Answer));
  other.AddKernel("Answer", Device::kCpu, Stateless(Answer));
  const std::string first = absl::StrCat("first registered at ", __FILE__, ":", line);
  EXPECT_THAT(GraphBuilder().Build(registry), FailsWith(first));
  EXPECT_THAT(other.status(), FailsWith(first));
}

}  // namespace
}  // namespace graphtap
