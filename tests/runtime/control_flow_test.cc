#include <thread>

#include "runtime/plan/step.h"
#include "tests/runtime/session_fixture.h"

namespace graphtap {
namespace {

using DTypes = std::vector<DType>;
constexpr DType kInt = DType::kInt32;

// Everything here must hold with the passes on and off.
class ControlFlowTest : public SessionTest, public testing::WithParamInterface<const char*> {
 protected:
  ControlFlowTest() { options.disabled_passes = Must(ParseDisabledPasses(GetParam())); }

  // Adds a function of one integer "x", whose last node gives its result.
  FunctionName Define(const std::string& name, const std::vector<NodeSpec>& nodes,
                      DType result = kInt) {
    GraphBuilder body;
    body.Placeholder("x", kInt);
    for (const int number : {0, 1, 3}) body.Const(absl::StrCat("n", number), Ints({}, {number}));
    for (const NodeSpec& node : nodes) body.Add(node);
    return builder.Function(name, body, {{nodes.back().name, result}});
  }

  static NodeSpec PrintX() { return {"show", "Print", {"x", "x"}}; }

  std::string AddEndlessLoop() {
    return Op("While", {Integer(0)},
              {{"cond", Define("always", {{"y", "Equal", {"x", "x"}}}, DType::kBool)},
               {"body", Define("same", {{"y", "Identity", {"x"}}})}});
  }

  // Builds TensorFlow 1's `while (i < limit) i = body(i)`.
  std::string AddFrame(const std::string& frame, const std::string& start, const std::string& limit,
                       const std::function<std::string(const std::string&)>& body) {
    const std::string i = Op(
        "Merge", {Op("Enter", {start}, {{"frame_name", frame}}), frame + "/next"}, {{"T", kInt}});
    const std::string bound = Op("Enter", {limit}, {{"frame_name", frame}, {"is_constant", true}});
    const std::string split = Op("Switch", {i, Op("LoopCond", {Op("Less", {i, bound})})});
    builder.Add({frame + "/next", "NextIteration", {body(Op("Identity", {split + ":1"}))}});
    return Op("Exit", {split});
  }

  std::string Increment(const std::string& i) {
    const std::string one = builder.Add({i + "/one", "Const", {}, {{"value", Ints({}, {1})}}, {i}});
    return Op("AddV2", {i, one});
  }

  const std::string x = builder.Placeholder("x", kInt);
};

INSTANTIATE_TEST_SUITE_P(, ControlFlowTest, testing::Values("on", "off"));

TEST_P(ControlFlowTest, AFunctionRunsEffectsThatNothingUses) {
  Define("check", {PrintX(),
                   {"ok", "Greater", {"x", "n0"}},
                   {"assert", "Assert", {"ok", "x"}},
                   {"y", "Neg", {"x"}}});
  builder.Add({"call", "check", {x}});
  EXPECT_EQ(Run({{x}, {"call"}}, {Ints({}, {2})}), "int32[] -2");
  EXPECT_THAT(Run({{x}, {"call"}}, {Ints({}, {-3})}),
              testing::EndsWith("assertion failed: [-3] (at node 'call/assert', op Assert)"));
  EXPECT_THAT(transcript.lines, ElementsAre("call/show stderr [2]\n", "call/show stderr [-3]\n",
                                            HasSubstr("failed")));
}

TEST_P(ControlFlowTest, OnlyTheChosenBranchRuns) {
  const FunctionName loud = Define("loud", {PrintX()});
  const FunctionName negate = Define("negate", {{"y", "Neg", {"x"}}});
  const std::string choice =
      Op("If", {x, x}, {{"then_branch", negate}, {"else_branch", loud}, {"Tout", DTypes{kInt}}});
  const std::string pick =
      Op("Case", {x, x}, {{"branches", std::vector{loud, negate}}, {"Tout", DTypes{kInt}}});
  EXPECT_EQ(Run({{x}, {choice}}, {Ints({}, {5})}), "int32[] -5");
  EXPECT_EQ(Run({{x}, {pick}}, {Ints({}, {-9})}), "int32[] 9");
  EXPECT_THAT(transcript.lines, IsEmpty());
  EXPECT_EQ(Run({{x}, {choice, pick}}, {Ints({}, {0})}), "int32[] 0");
  EXPECT_THAT(transcript.lines,
              ElementsAre(HasSubstr("else_branch/show"), HasSubstr("branch0/show")));
}

TEST_P(ControlFlowTest, ALoopPrintsInEveryIteration) {
  builder.Add({"loop",
               "While",
               {x},
               {{"cond", Define("below", {{"y", "Less", {"x", "n3"}}}, DType::kBool)},
                {"body", Define("next", {PrintX(), {"y", "AddV2", {"x", "n1"}}})}}});
  EXPECT_EQ(Run({{x}, {"loop"}}, {Ints({}, {1})}), "int32[] 3");
  EXPECT_THAT(transcript.lines,
              ElementsAre("loop/body/show stderr [1]\n", "loop/body/show stderr [2]\n"));
}

TEST_P(ControlFlowTest, RecursionWorksUpToItsLimit) {
  Define("sum", {{"y",
                  "If",
                  {"x", "x"},
                  {{"then_branch", FunctionName{"more"}},
                   {"else_branch", FunctionName{"stop"}},
                   {"Tout", DTypes{kInt}}}}});
  Define("more",
         {{"less", "Sub", {"x", "n1"}}, {"rest", "sum", {"less"}}, {"y", "AddV2", {"x", "rest"}}});
  Define("stop", {{"y", "Identity", {"x"}}});
  const std::string sum = Op("sum", {x});
  EXPECT_EQ(Run({{x}, {sum}}, {Ints({}, {100})}), "int32[] 5050");
  EXPECT_THAT(Run({{x}, {sum}}, {Ints({}, {-1})}),
              HasSubstr(absl::StrCat("over ", kMaxCallDepth, " deep")));
}

TEST_P(ControlFlowTest, CallsThatMultiplyAreRefused) {
  Define("f0", {PrintX()});
  for (int i = 1; i <= 12; ++i) {
    const std::string inner = absl::StrCat("f", i - 1);
    std::vector<NodeSpec> nodes(2000, {"", "NoOp"});
    for (NodeSpec& node : nodes) node.name = absl::StrCat("unused", &node - nodes.data());
    nodes.insert(nodes.end(), {{"a", inner, {"x"}}, {"b", inner, {"a"}}});
    Define(absl::StrCat("f", i), nodes);
  }
  EXPECT_THAT(Run({{x}, {Op("f12", {x})}}, {Ints({}, {1})}), HasSubstr("RESOURCE_EXHAUSTED"));
}

TEST_P(ControlFlowTest, AFunctionThatDoesNotFitIsNamed) {
  const FunctionName odd = Define("odd", {{"a", "Foo", {"x"}}, {"y", "Bar", {"a"}}});
  const std::string wrong =
      Op("PartitionedCall", {Number(1)}, {{"f", odd}, {"Tout", DTypes{kInt}}});
  const std::string missing =
      Op("PartitionedCall", {x}, {{"f", FunctionName{"none"}}, {"Tout", DTypes{kInt}}});
  const std::string lacking =
      Op("Baz",
         {Op("If", {x, x}, {{"then_branch", odd}, {"else_branch", odd}, {"Tout", DTypes{kInt}}})});
  EXPECT_THAT(Run({.fetches = {wrong}}),
              HasSubstr("'odd' takes (int32), where the node has (float)"));
  EXPECT_THAT(Run({{x}, {missing}}), HasSubstr("no function 'none'"));
  EXPECT_THAT(Run({{x}, {lacking}}),
              AllOf(HasSubstr("'Foo'"), HasSubstr("'Bar'"), HasSubstr("'Baz'")));
}

TEST_P(ControlFlowTest, AnEndlessLoopCanBeStopped) {
  const std::vector<std::string> loops = {AddEndlessLoop(),
                                          AddFrame("f", Integer(0), Integer(1), std::identity())};
  for (const std::string& loop : loops) {
    const auto plan = Must(session().Prepare({.fetches = {loop}}));
    EXPECT_THAT(plan->RunWith({}, {.timeout = absl::Milliseconds(5)}),
                FailsWith("DEADLINE_EXCEEDED"));
    std::atomic<bool> cancelled = false;
    const std::jthread canceller([&] { cancelled = true; });
    EXPECT_THAT(plan->RunWith({}, {.cancelled = &cancelled}), FailsWith("CANCELLED"));
  }
}

TEST_P(ControlFlowTest, ASwitchGuardsWhatDependsOnIt) {
  const std::string split = Op("Switch", {x, Op("Greater", {x, Integer(0)})});
  const std::string pivot = Op("Identity", {split});
  const std::string fallback = builder.Add(
      {"fallback", "Const", {}, {{"value", Ints({}, {7})}}, {Say("not_positive", {pivot})}});
  const std::string negated = Op("Neg", {split + ":1"});
  const std::string merged = Op("Merge", {fallback, negated});
  EXPECT_EQ(Run({{x}, {merged}}, {Ints({}, {2})}), "int32[] -2");
  EXPECT_THAT(transcript.lines, IsEmpty());
  EXPECT_EQ(Run({{x}, {merged}}, {Ints({}, {0})}), "int32[] 7");
  EXPECT_THAT(transcript.lines, SizeIs(1));
  EXPECT_THAT(Run({{x}, {negated}}, {Ints({}, {0})}), HasSubstr("a branch that was not taken"));
}

TEST_P(ControlFlowTest, FramesNest) {
  std::string inside;
  const std::string end = AddFrame("outer", Integer(0), x, [&](const std::string& i) {
    const std::string next = Increment(i);
    return AddFrame("inner", Op("Sub", {i, i}), next,
                    [&](const std::string& j) { return inside = Op("Print", {Increment(j), j}); });
  });
  const auto plan = Must(session().Prepare({{x}, {end}}));
  EXPECT_EQ(Show(Must(transcript.Run(*plan, {{Ints({}, {3})}}))[0]), "int32[] 3");
  EXPECT_EQ(Show(Must(transcript.Run(*plan, {{Ints({}, {0})}}))[0]), "int32[] 0");
  std::string printed;
  for (const std::string& line : transcript.lines) printed += line[line.size() - 3];
  EXPECT_EQ(printed, "001012");
  EXPECT_THAT(Run({{x}, {inside}}), HasSubstr("inside a loop cannot be fetched"));
}

}  // namespace
}  // namespace graphtap
