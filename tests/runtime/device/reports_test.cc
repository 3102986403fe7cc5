// Asserts and prints: what they copy, when the host waits, and that nothing else can tell.

#include "tests/runtime/device/device_fixture.h"

namespace graphtap {
namespace {

class ReportTest : public DeviceTest {
 protected:
  enum class Wrapping : uint8_t { kBare, kIf, kSwitch };

  // Asserts that all of `data` is below 10, and returns the node to wait for.
  std::string AssertSmall(const std::string& data, Wrapping wrapping = Wrapping::kBare) {
    const std::string holds = Op("Less", {Op("Max", {data, Integer(0)}), Number(10)});
    if (wrapping == Wrapping::kBare) return Op("Assert", {holds, data});
    return wrapping == Wrapping::kIf ? GuardWithIf(holds, data) : GuardWithSwitch(holds, data);
  }

  std::string After(const std::string& node, const std::string& value) {
    return builder.Add({node + "/after", "Identity", {value}, {}, {node}});
  }

  // Builds a step of three layers with an assert after each.
  std::unique_ptr<Plan> ThreeAsserts(Wrapping wrapping) {
    std::string y = x;
    for (int i = 0; i < 3; ++i) {
      y = Op("AddV2", {y, Number(1)});
      y = After(AssertSmall(y, wrapping), y);
    }
    y = Op("Mean", {y, Integer(0)});
    return Must(Session(Must(builder.Build()), options).Prepare({{x}, {y}}));
  }

  // Returns what the step says and returns on that device.
  std::vector<std::string> Said(Device device, const StepSpec& spec, const Tensor& feed) {
    options.device = device;
    Transcript said;
    const auto plan = Must(Session(Must(builder.Build()), options).Prepare(spec));
    for (int step = 0; step < 3; ++step)
      said.lines.push_back(said.Run(*plan, {&feed, 1}).status().ToString());
    return said.lines;
  }

  const std::string x = builder.Placeholder("x", DType::kFloat);
  const std::vector<Tensor> small = {RandomFloats({1000})};

 private:
  // These two build guards as tf.Assert does in TensorFlow 2 and 1.
  std::string GuardWithIf(const std::string& holds, const std::string& data) {
    const auto branch = [&](const char* name, bool fails) {
      GraphBuilder body;
      body.Placeholder("holds", DType::kBool);
      body.Placeholder("data", DType::kFloat);
      body.Add(fails ? NodeSpec{"check", "Assert", {"holds", "data"}} : NodeSpec{"check", "NoOp"});
      body.Add({"out", "Identity", {"holds"}, {}, {"check"}});
      return builder.Function(holds + name, body, {{"out", DType::kBool}});
    };
    return Op("Identity", {Op("If", {holds, holds, data},
                              {{"then_branch", branch("_true", false)},
                               {"else_branch", branch("_false", true)},
                               {"Tout", std::vector{DType::kBool}}})});
  }

  std::string GuardWithSwitch(const std::string& holds, const std::string& data) {
    const std::string pivot = Op("Switch", {holds, holds});
    const std::string if_true = Op("Identity", {pivot + ":1"});
    const std::string if_false = Op("Identity", {pivot});
    const std::string same = Op("Identity", {holds});
    const std::string label = builder.Add({holds + "/label",
                                           "Const",
                                           {},
                                           {{"value", Text("big")}, {"dtype", DType::kString}},
                                           {if_false}});
    const std::string check =
        Op("Assert", {Op("Switch", {holds, same}), Op("Switch", {data, same}), label});
    const std::string nothing = builder.Add({holds + "/nothing", "NoOp", {}, {}, {if_true}});
    return Op("Merge", {After(check, if_false), After(nothing, if_true)});
  }
};
ON_EACH_BACKEND(ReportTest);

TEST_P(ReportTest, WithoutThePassABareAssertCopiesItsData) {
  options.disabled_passes = {Pass::kGuard};
  EXPECT_THAT(Trace(*ThreeAsserts(Wrapping::kBare), small).downloads,
              ElementsAre(1, 4000, 1, 4000, 1, 4000, 4));
}

TEST_P(ReportTest, WithoutThePassAGuardedAssertCopiesOnlyItsConditionButWaitsForIt) {
  options.disabled_passes = {Pass::kGuard};
  for (const Wrapping wrapping : {Wrapping::kIf, Wrapping::kSwitch}) {
    const auto plan = ThreeAsserts(wrapping);
    EXPECT_THAT(Trace(*plan, small).downloads, ElementsAre(1, 1, 1, 4));
    EXPECT_EQ(CountWaits(*plan, small), 4);
  }
}

TEST_P(ReportTest, APassingAssertCopiesOneByteAndNothingWaitsForIt) {
  for (const Wrapping wrapping : {Wrapping::kBare, Wrapping::kIf, Wrapping::kSwitch}) {
    const auto plan = ThreeAsserts(wrapping);
    EXPECT_THAT(Trace(*plan, small).downloads, ElementsAre(1, 1, 1, 4));
    EXPECT_EQ(CountWaits(*plan, small), 1);
  }
}

TEST_P(ReportTest, AnAssertOnHostDataCopiesNothing) {
  const std::string size = Op("Size", {Op("Neg", {x})});
  const std::string check =
      Op("Assert", {Op("Less", {size, Integer(2000)}), Const(Text("n")), size});
  EXPECT_THAT(Trace(*Must(session().Prepare({{x}, {}, {check}})), small).downloads, IsEmpty());
}

TEST_P(ReportTest, AFailureSaysWhatTheCpuSaysAndNothingAfterIt) {
  for (const Wrapping wrapping : {Wrapping::kBare, Wrapping::kIf, Wrapping::kSwitch}) {
    const std::string y = Op("Print", {Op("Square", {x}), x});
    const std::string checked = After(AssertSmall(y, wrapping), y);
    // The first would write over the assert's data, and the last would fail too.
    const std::string later = Op("Print", {Op("Neg", {checked}), checked});
    const StepSpec spec{{x},
                        {Op("Reshape", {Op("CheckNumerics", {Op("Log", {later})},
                                           {{"message", std::string("log")}}),
                                        Integer(7)})}};
    const Tensor feed = Floats({4}, {1, 2, 3, 4});
    const std::vector<std::string> said = Said(Device::kGpu, spec, feed);
    EXPECT_EQ(said, Said(Device::kCpu, spec, feed));
    EXPECT_THAT(said, AllOf(SizeIs(9), Contains(HasSubstr("assertion failed: [1 4 9...]"))));
  }
}

TEST_P(ReportTest, CheckNumericsCopiesOneByteUnlessItFails) {
  const std::string y =
      Op("CheckNumerics", {Op("Log", {Op("Abs", {x})})}, {{"message", std::string("log")}});
  const StepSpec spec{{x}, {Op("Sum", {y, Integer(0)})}};
  EXPECT_THAT(Trace(*Must(session().Prepare(spec)), small).downloads, ElementsAre(1, 4));
  EXPECT_THAT(Run(spec, {Floats({2}, {1, 0})}), HasSubstr("log : Tensor had Inf values"));
}

TEST_P(ReportTest, NoVariableChangesAfterAFailedAssert) {
  const std::string v = FloatVariable("v");
  const std::string init = Op("AssignVariableOp", {v, Number(0)});
  const std::string y = Op("Square", {x});
  const std::string before = Op("AssignAddVariableOp", {v, Number(1)});
  const std::string after = Op("AssignAddVariableOp", {v, After(AssertSmall(y), Number(100))});
  Run({{}, {}, {init}});
  EXPECT_THAT(Run({{x}, {}, {before, after}}, {Floats({1}, {5})}), HasSubstr("assertion failed"));
  EXPECT_EQ(Show(session().SnapshotVariables()["v"]), "float[] 1");
}

TEST_P(ReportTest, AnAssertEndsALoopThatWouldNotEnd) {
  GraphBuilder condition;
  condition.Placeholder("value", DType::kFloat);
  condition.Const("yes", Tensor::Scalar(true));
  GraphBuilder body;
  body.Add({"next",
            "AddV2",
            {body.Placeholder("value", DType::kFloat), body.Const("one", Tensor::Scalar(1.0F))}});
  body.Add({"holds", "Less", {"next", body.Const("limit", Tensor::Scalar(700.0F))}});
  body.Add({"check", "Assert", {"holds", "next"}});
  body.Add({"out", "Identity", {"next"}, {}, {"check"}});
  const std::string loop =
      Op("While", {x},
         {{"cond", builder.Function("forever", condition, {{"yes", DType::kBool}})},
          {"body", builder.Function("count", body, {{"out", DType::kFloat}})}});
  EXPECT_THAT(Run({{x}, {loop}}, {Tensor::Scalar(0.0F)}),
              AllOf(HasSubstr("assertion failed: [700]"), HasSubstr("body/check")));
}

TEST_P(ReportTest, APrintCopiesOnlyWhatItShowsAndNothingWaitsForIt) {
  const std::string y = Op("Neg", {x});
  const std::string leading =
      Op("Print", {y, y}, {{"summarize", int64_t{5}}, {"first_n", int64_t{3}}});
  const std::string edges = Op("PrintV2", {Op("StringFormat", {y}, {{"summarize", int64_t{2}}})});
  const std::string sum = Op("Sum", {After(edges, leading), Const(Ints({3}, {0, 1, 2}))});
  const auto plan = Must(session().Prepare({{x}, {sum}}));
  const std::vector<Tensor> feeds = {RandomFloats({30, 3, 40})};
  EXPECT_THAT(Trace(*plan, feeds).downloads, ElementsAre(5 * 4, 4 * 3 * 4 * 4, 4));
  EXPECT_EQ(CountWaits(*plan, feeds), 1);
  EXPECT_THAT(Trace(*plan, feeds).downloads, ElementsAre(4 * 3 * 4 * 4, 4));  // Past first_n.
}

TEST_P(ReportTest, MorePrintsThanMayWaitAllComeInOrder) {
  std::string y = x;
  for (int i = 0; i < 257; ++i) {
    y = Op("AddV2", {y, Number(1)});
    y = Op("Print", {y, y});
  }
  const std::vector<std::string> said = Said(Device::kGpu, {{x}, {y}}, small[0]);
  EXPECT_THAT(said, SizeIs(3 * 258));
  EXPECT_EQ(said, Said(Device::kCpu, {{x}, {y}}, small[0]));
}

TEST_P(ReportTest, PrintsAreTheCpusForEveryShapeAndLimit) {
  const std::string y = Op("Neg", {x});
  StepSpec spec{{x}};
  for (const int64_t limit : {-1, 0, 1, 2, 3, 7, 1000}) {
    spec.targets.push_back(Op("Print", {x, y, Op("Less", {y, x})}, {{"summarize", limit}}));
    const std::string text = Op("StringFormat", {y}, {{"summarize", limit}});
    spec.targets.push_back(Op("PrintV2", {limit == 2 ? Op("StringUpper", {text}) : text}));
  }
  for (const Shape& shape : {Shape{}, {0}, {1}, {6}, {7}, {5, 1, 8}, {3, 0, 2}, {5, 3, 4, 3, 5}}) {
    SCOPED_TRACE(ShapeText(shape));
    EXPECT_EQ(Said(Device::kGpu, spec, RandomFloats(shape)),
              Said(Device::kCpu, spec, RandomFloats(shape)));
  }
}

}  // namespace
}  // namespace graphtap
