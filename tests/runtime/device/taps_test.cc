// Taps and check_numerics, on the CPU and on each device.

#include <absl/strings/match.h>

#include "tests/runtime/device/device_fixture.h"
#include "tests/runtime/device/watcher.h"

namespace graphtap {
namespace {

using testing::StartsWith;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class WatchTest : public DeviceTest {
 protected:
  void SetUp() override {
    const absl::string_view setting = GetParam();
    if (setting == "cpu_without_passes") options.disabled_passes = Must(ParseDisabledPasses("off"));
    if (!absl::StartsWith(setting, "cpu")) DeviceTest::SetUp();
  }

  std::string Tapped(const std::string& fetch, const Tensor& value, const std::vector<Tap>& taps) {
    return watcher.Run(builder, options, {{x}, {fetch}}, {value}, taps);
  }

  std::string Checked(const std::string& fetch, const Tensor& value,
                      NumericsCheck check = NumericsCheck::kRecord) {
    return watcher.Run(builder, options, {{x}, {fetch}, {}, check}, {value});
  }

  // Builds an activation of (x times a row of weights, plus one), which the passes make one op.
  std::string AddLayer(float weight, const char* activation = "Relu6") {
    builder.Add({"product", "MatMul", {x, Const(Floats({1, 2}, {weight, -weight}))}});
    builder.Add({"sum", "BiasAdd", {"product", Const(Floats({2}, {1, 1}))}});
    return builder.Add({"y", activation, {"sum"}});
  }

  // Applies `op` while the value is over 0.
  std::string AddLoop(const std::string& op, float term) {
    GraphBuilder test;
    test.Add({"go", "Greater", {test.Placeholder("v", DType::kFloat), test.Const("0", Float(0))}});
    GraphBuilder body;
    body.Add({"less", "Sub", {body.Placeholder("v", DType::kFloat), body.Const("t", Float(term))}});
    body.Add({"next", op, {"less"}});
    return builder.Add({"loop",
                        "While",
                        {x},
                        {{"cond", builder.Function("test", test, {{"go", DType::kBool}})},
                         {"body", builder.Function("body", body, {{"next", DType::kFloat}})}}});
  }

  const std::string x = builder.Placeholder("x", DType::kFloat);
  StepWatcher watcher;
};

INSTANTIATE_TEST_SUITE_P(, WatchTest,
                         testing::Values("cpu", "cpu_without_passes", "test", "simulated", "cuda"),
                         [](const auto& setting) { return std::string(setting.param); });

TEST_P(WatchTest, ATensorThatWasFusedAwayComesBack) {
  EXPECT_EQ(Tapped(AddLayer(2), Floats({1, 1}, {2}), {{"product"}, {"s*", Tap::As::kTensor}}),
            "float[1,2] [[5 0]]");
  EXPECT_THAT(watcher.lines,
              ElementsAre("product: min -4, max 4, mean 0, std 4", "sum: float[1,2] [[5 -3]]"));
}

TEST_P(WatchTest, StatisticsLeaveOutWhatIsNotFinite) {
  builder.Add({"y", "Neg", {x}});
  Tapped("y", Floats({5}, {1, NAN, 3, kInfinity, NAN}), {{"y"}});
  watcher.RunAgain({Floats({1}, {NAN})});
  watcher.RunAgain({Floats({0}, {})});
  EXPECT_THAT(watcher.lines, ElementsAre("y: min -3, max -1, mean -2, std 1, 2 NaN, 1 Inf",
                                         "y: 1 NaN", "y: no numbers"));
}

TEST_P(WatchTest, ALargeOffsetCostsTheDeviationNoDigits) {
  Tensor values = Must(Tensor::Allocate(DType::kFloat, {100'002}));
  for (int64_t i = 0; i < values.size(); ++i)
    values.mutable_values<float>()[i] = i % 2 == 0 ? 9'998 : 10'002;
  builder.Add({"y", "Neg", {x}});
  Tapped("y", values, {{"y"}});
  EXPECT_THAT(watcher.lines, ElementsAre("y: min -10002, max -9998, mean -10000, std 2"));
}

TEST_P(WatchTest, ARangeIsCheckedInStepsThatAreNotDue) {
  builder.Add({"y", "Neg", {x}});
  Tapped("y", Float(-1), {{.tensor = "y", .every = 3, .range = Tap::Range{0, 2}}});
  for (const float value : {-2.F, -3.F, -1.5F}) watcher.RunAgain({Float(value)});
  EXPECT_THAT(watcher.lines, ElementsAre("y: 1", "y is outside [0, 2]: 3", "y: 1.5"));
}

TEST_P(WatchTest, ATensorOverTheLimitBecomesStatistics) {
  builder.Add({"y", "Neg", {x}});
  Tapped("y", Floats({2}, {1, 1}), {{.tensor = "y", .as = Tap::As::kTensor, .max_bytes = 8}});
  watcher.RunAgain({Floats({3}, {1, 1, 1})});
  EXPECT_THAT(watcher.lines, ElementsAre("y: float[2] [-1 -1]", "y is too large: all -1"));
}

TEST_P(WatchTest, ATapInALoopSeesEveryIteration) {
  EXPECT_EQ(Tapped(AddLoop("Identity", 1), Float(3), {{"less", Tap::As::kPrint}}), "float[] 0");
  EXPECT_THAT(watcher.lines, ElementsAre("less says 2", "less says 1", "less says 0"));
  const auto graph = Must(builder.Build());
  EXPECT_THAT(Must(MatchTap(graph, {{x}, {"loop"}}, "loop/*/?e*")).tensors,
              ElementsAre("loop/body/less", "loop/body/next"));
  EXPECT_THAT(MatchTap(graph, {{x}, {"loop"}}, "lesss"), FailsWith("did you mean 'less'"));
  EXPECT_THAT(MatchTap(graph, {{x}, {x}}, "loop"), FailsWith("the step does not compute it"));
}

TEST_P(WatchTest, OnlyAFewNumbersOfATappedTensorLeaveTheDevice) {
  if (options.device != Device::kGpu) GTEST_SKIP() << "it has no device";
  builder.Add({"wide", "Neg", {x}});
  Tapped(Op("Sum", {"wide", Integer(0)}), RandomFloats({10'000}), {{"wide"}});
  EXPECT_THAT(Trace(*watcher.plan, {RandomFloats({10'000})}).downloads,
              testing::Each(sizeof(float)));
}

TEST_P(WatchTest, OnlyTheFirstOpToMakeANanIsBlamed) {
  builder.Add({"log", "Log", {x}});
  builder.Add({"y", "Sqrt", {Op("Sub", {"log", Number(9)})}});
  Checked("y", Floats({2}, {1, -1}));
  EXPECT_THAT(watcher.TakeLines(), ElementsAre("log: Log made NaN; output: 0, 1 NaN; input 'x' "
                                               "(float [2]): min -1, max 1, mean 0, std 1"));
  watcher.RunAgain({Floats({1}, {1e5})});
  EXPECT_THAT(watcher.lines, IsEmpty());
  EXPECT_THAT(Checked("y", Float(0), NumericsCheck::kFail),
              StartsWith("INVALID_ARGUMENT: Log made Inf"));
}

TEST_P(WatchTest, AnOverflowInsideAFusedOpIsFoundWithNoSecondPrint) {
  const std::string y = Op("Print", {AddLayer(1e30, "Relu"), x});
  EXPECT_EQ(Checked(y, Floats({1, 1}, {1e30})), "float[1,2] [[inf 0]]");
  EXPECT_THAT(watcher.TakeLines(),
              ElementsAre(HasSubstr(" says "), StartsWith("product: MatMul made Inf")));
  watcher.RunAgain({Floats({1, 1}, {1})});
  EXPECT_THAT(watcher.lines, ElementsAre(HasSubstr(" says ")));
}

TEST_P(WatchTest, TapsAndTheCheckSeeThroughAChainThatReadsASplit) {
  builder.Add({"gates",
               "Split",
               {Const(Tensor::Scalar(1)), AddLayer(2, "Relu")},
               {{"num_split", int64_t{2}}}});
  builder.Add({"ratio", "RealDiv", {"gates", "gates:1"}});
  const std::string y = Op("Mul", {Op("Square", {"ratio"}), "gates"});
  EXPECT_EQ(Checked(y, Floats({1, 1}, {2})), "float[1,1] [[inf]]");
  EXPECT_THAT(watcher.TakeLines(), ElementsAre(StartsWith("ratio: RealDiv made Inf")));
  Tapped(y, Floats({1, 1}, {0.25}), {{"gates:1", Tap::As::kTensor}});
  EXPECT_THAT(watcher.lines, ElementsAre("gates:1: float[1,1] [[0.5]]"));
}

TEST_P(WatchTest, AnOverflowThatAClampRemovesIsNotBlamed) {
  EXPECT_EQ(Checked(AddLayer(1e30), Floats({1, 1}, {1e30}), NumericsCheck::kFail),
            "float[1,2] [[6 0]]");
  EXPECT_THAT(watcher.lines, IsEmpty());
}

// This is how PyTorch exports attention over a row that is all padding.
TEST_P(WatchTest, ANanThatIsRemovedOnPurposeGivesWayToOneThatGetsOut) {
  const std::string weights = Op("Softmax", {Op("AddV2", {x, Number(-kInfinity)})});
  const std::string clean = Op("SelectV2", {Op("IsNan", {weights}), Number(0), weights});
  builder.Add({"mean", "RealDiv", {clean, x}});
  const std::string y = Op("Neg", {Op("ConcatV2", {"mean", x, Integer(0)})});
  EXPECT_EQ(Checked(y, Floats({1}, {2}), NumericsCheck::kFail), "float[2] [-0 -2]");
  EXPECT_THAT(watcher.RunAgain({Floats({1}, {0})}), HasSubstr("(at node 'mean', op RealDiv)"));
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("mean: RealDiv made NaN")));
}

TEST_P(WatchTest, OfTwoNansTheOneThatIsChosenIsBlamed) {
  if (options.device == Device::kGpu) GTEST_SKIP() << "on a GPU it is the earlier";
  builder.Add({"dropped", "Log", {x}});
  builder.Add({"kept", "Sqrt", {x}});
  Checked(Op("SelectV2", {Op("Less", {x, Number(0)}), "kept", "dropped"}), Floats({2}, {-1, 1}));
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("kept: Sqrt made NaN")));
}

TEST_P(WatchTest, ANanThatReachesOnlyAPrintAnAssertOrAChoiceIsBlamed) {
  builder.Add({"root", "Sqrt", {x}});
  const std::string printed = Op("Print", {x, "root"});
  const std::string chosen = Op("ArgMax", {"root", Integer(0)});
  const std::string tested = Op("IsNan", {"root"});
  builder.Add({"check", "Assert", {Op("LogicalNot", {Op("Any", {tested, Integer(0)})}), x}});
  builder.Add({"checked", "Identity", {x}, {}, {"check"}});
  for (const std::string& fetch : {printed, chosen, std::string("checked")}) {
    Checked(fetch, Floats({2}, {-1, 1}));
    EXPECT_THAT(watcher.TakeLines(), testing::Contains(StartsWith("root: Sqrt made NaN"))) << fetch;
  }
  Checked(tested, Floats({2}, {-1, 1}));
  EXPECT_THAT(watcher.lines, IsEmpty());
}

TEST_P(WatchTest, ANanIsFollowedThroughAList) {
  builder.Add({"root", "Sqrt", {x}});
  const std::string list = Op("TensorListFromTensor", {"root", Integer(-1)});
  const auto item = [&](int index) {
    return Op("TensorListGetItem", {list, Integer(index), Integer(-1)},
              {{"element_dtype", DType::kFloat}});
  };
  const std::array items = {item(0), item(1)};
  for (const std::string& fetch : items) Checked(fetch, Floats({2}, {-1, 1}));
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("root: Sqrt made NaN")));
}

TEST_P(WatchTest, AStepFailsBeforeItsNanSpoilsAVariable) {
  const std::string w = FloatVariable("w");
  builder.Add({"set", "AssignVariableOp", {w, x}});
  builder.Add({"root", "Sqrt", {x}});
  builder.Add({"train", "ResourceApplyGradientDescent", {w, Number(1), "root"}});
  const std::string value = ReadFloats(w);
  watcher.Run(builder, options, {{x}, {}, {"set"}}, {Float(7)});
  EXPECT_THAT(
      watcher.Run(builder, options, {{x}, {}, {"train"}, NumericsCheck::kFail}, {Float(-1)}),
      StartsWith("INVALID_ARGUMENT: Sqrt made NaN"));
  EXPECT_EQ(watcher.Run(builder, options, {{}, {value}}, {}), "float[] 7");
}

TEST_P(WatchTest, OnlyTheRangeThatAsksToFailsTheStep) {
  builder.Add({"y", "Neg", {x}});
  EXPECT_EQ(Tapped("y", Float(-5),
                   {{.tensor = "y", .range = Tap::Range{0, 1}},
                    {.tensor = "y", .range = Tap::Range{0, 9}, .fails = true}}),
            "float[] 5");
  EXPECT_EQ(watcher.RunAgain({Float(-10)}),
            "INVALID_ARGUMENT: y is outside [0, 9]: 10 (at node 'y', op Neg)");
  EXPECT_THAT(watcher.lines, testing::Contains("y is outside [0, 1]: 5"));
}

TEST_P(WatchTest, AnOverflowIsFoundWhicheverThreadMadeIt) {
  constexpr int64_t kRows = 200'000;
  const std::string y = AddLayer(1e30, "Relu");
  for (const int64_t row : {int64_t{0}, kRows - 1}) {
    Tensor column = RandomFloats({kRows, 1});
    column.mutable_values<float>()[row] = 1e30;
    Checked(y, column);
    EXPECT_THAT(watcher.TakeLines(), ElementsAre(StartsWith("product: MatMul made Inf"))) << row;
  }
}

TEST_P(WatchTest, ANanIsFoundInsideALoop) {
  Checked(AddLoop("Sqrt", 5), Float(30 * 30 + 5));  // 30, 5, 0.
  EXPECT_THAT(watcher.lines, IsEmpty());
  watcher.RunAgain({Float(9)});
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("loop/body/next: Sqrt made NaN")));
}

TEST_P(WatchTest, AMaskIsNotBlamedButWhatGoesWrongWithItIs) {
  const std::string masked = Op("AddV2", {x, Const(Floats({2, 1}, {0, -kInfinity}))});
  builder.Add({"kept", "Softmax", {Op("Transpose", {masked, Const(Ints({2}, {1, 0}))})}});
  builder.Add({"lost", "Softmax", {masked}});
  EXPECT_EQ(Checked("kept", Float(1), NumericsCheck::kFail), "float[1,2] [[1 0]]");
  Checked("lost", Float(1));
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("lost: Softmax made NaN")));
}

TEST_P(WatchTest, ANanThatWasFedIsBlamedOnItsFeed) {
  builder.Add({"y", "Neg", {Op("Reshape", {x, Const(Ints({1}, {1}))})}});
  Checked("y", Float(NAN));
  EXPECT_THAT(watcher.lines, ElementsAre("x: 'x' already held NaN when Neg 'y' read it: 1 NaN"));
}

TEST_P(WatchTest, ANanThatWasFedIsFollowedIntoALoopAndAVariable) {
  const std::string w = FloatVariable("w");
  builder.Add({"set", "AssignVariableOp", {w, x}});
  builder.Add({"update", "AssignSubVariableOp", {w, x}});
  GraphBuilder body;
  body.Add({"y", "Neg", {body.Placeholder("p", DType::kFloat)}});
  const FunctionName f = builder.Function("f", body, {{"y", DType::kFloat}});
  builder.Add({"if",
               "If",
               {Op("IsNan", {x}), x},
               {{"then_branch", f}, {"else_branch", f}, {"Tout", std::vector{DType::kFloat}}}});
  Checked("if", Float(NAN));
  watcher.Run(builder, options, {{x}, {}, {"set"}}, {Float(1)});
  watcher.Run(builder, options, {{x}, {}, {"update"}, NumericsCheck::kRecord}, {Float(NAN)});
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("x: 'x' already held NaN when Neg"),
                                         StartsWith("x: 'x' already held NaN when AssignSub")));
}

TEST_P(WatchTest, AMaskHidesNoOverflowBesideIt) {
  if (options.device == Device::kGpu) GTEST_SKIP() << "on a GPU it can";
  builder.Add({"y", "Exp", {Op("AddV2", {x, Const(Floats({2}, {0, -kInfinity}))})}});
  Checked("y", Float(1000));
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("y: Exp made Inf")));
}

TEST_P(WatchTest, TwoTapsThatFindOneTensorCountItOnce) {
  builder.Add({"y", "Neg", {x}});
  Tapped("y", Float(1), {{"y"}, {.tensor = "y*", .range = Tap::Range{0, 1}}});
  EXPECT_THAT(watcher.lines, ElementsAre("y is outside [0, 1]: -1", "y: -1"));
}

TEST_P(WatchTest, AnUpdateThatOverflowsIsBlamedAndAppliedOnce) {
  const std::string w = FloatVariable("w");
  builder.Add({"set", "AssignVariableOp", {w, x}});
  builder.Add({"train", "ResourceApplyGradientDescent", {w, Number(-1), x}});
  builder.Add({"value", "ReadVariableOp", {w}, {{"dtype", DType::kFloat}}, {"train"}});
  watcher.Run(builder, options, {{x}, {}, {"set"}}, {Floats({2}, {1, 1})});
  EXPECT_EQ(Checked("value", Floats({2}, {1, 3e38})), "float[2] [2 3e+38]");
  EXPECT_THAT(watcher.lines, IsEmpty());
  EXPECT_EQ(watcher.RunAgain({Floats({2}, {1, 3e38})}), "float[2] [3 inf]");
  EXPECT_THAT(watcher.lines,
              ElementsAre(StartsWith("train: ResourceApplyGradientDescent made Inf; variable")));
}

TEST_P(WatchTest, ANanMadeOfFrozenWeightsIsNotHiddenByFolding) {
  const std::string w = FloatVariable("w");
  builder.Add({"set", "AssignVariableOp", {w, x}});
  builder.Add({"root", "Sqrt", {ReadFloats(w)}});
  builder.Add({"y", "Mul", {x, "root"}});
  watcher.Run(builder, options, {{x}, {}, {"set"}}, {Float(-1)});
  Checked("y", Float(1));
  EXPECT_THAT(watcher.lines, ElementsAre(StartsWith("root: Sqrt made NaN")));
}

}  // namespace
}  // namespace graphtap
