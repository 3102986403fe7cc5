// The step that compares a GPU with the CPU as a model loads.

#include "runtime/device/trial.h"

#include "tests/runtime/device/device_fixture.h"

namespace graphtap {
namespace {

class TrialTest : public DeviceTest {
 protected:
  absl::Status Try(const Plan& plan, const std::vector<Tensor>& feeds = {}) {
    Listener* const listener = &transcript;
    return plan.RunWith(feeds, {.listeners = {&listener, 1}, .trial = &trial}).status();
  }

  gpu::Trial trial;
  const std::string x = builder.Placeholder("x", DType::kFloat);
};
ON_EACH_BACKEND(TrialTest);

TEST_P(TrialTest, NamesTheFirstTensorThatDiffers) {
  if (is_real()) GTEST_SKIP() << "only the test device fails on request";
  const Fault fault("wrong");
  const std::string product = Op("MatMul", {Op("Neg", {x}), Const(RandomFloats({8, 16}))});
  const std::string hidden =
      builder.Add({"hidden", "Tanh", {Op("BiasAdd", {product, Const(RandomFloats({16}))})}});
  const auto plan = PlanFor({{x}, {Op("Tanh", {Op("Square", {hidden})})}});
  EXPECT_FALSE(Try(*plan, {RandomFloats({2, 8})}).ok());
  EXPECT_THAT(trial.difference(), HasSubstr("the tensor 'hidden:0', from _FusedMatMul, is not"));
  EXPECT_EQ(trial.compared(), 1);
}

TEST_P(TrialTest, RoundingIsNoDifferenceEvenWhereTermsCancel) {
  // The true mean is zero, so all that is left of it is each device's own rounding.
  const std::string mean = Op("Mean", {Op("Sub", {x, Op("Mean", {x, Integer(0)})}), Integer(0)});
  const StepSpec spec{{x}, {Op("Sign", {mean}), mean}};
  const auto plan = Must(session().Prepare(spec));
  const std::vector<Tensor> feeds = {Must(gpu::MakeUpTensor(DType::kFloat, {5000}))};
  EXPECT_EQ(Try(*plan, feeds), absl::OkStatus());
  EXPECT_EQ(trial.compared(), 4);
}

TEST_P(TrialTest, LeavesNoTrace) {
  const std::string v = FloatVariable("v");
  const std::string init = Op("AssignVariableOp", {v, Number(1)});
  const std::map<std::string, AttrValue> types = {{"component_types", std::vector{DType::kFloat}}};
  auto shaped = types;
  shaped["shapes"] = std::vector{PartialShape{Shape{}}};
  const std::string queue = Op("FIFOQueueV2", {}, shaped);
  const std::string enqueue = Op("QueueEnqueueV2", {queue, Number(10)});
  const std::string noise = Op("RandomUniform", {Const(Ints({1}, {2}))},
                               {{"dtype", DType::kFloat}, {"seed", int64_t{7}}});
  const std::string sum = Op("AddV2", {ReadFloats(v), Op("QueueDequeueV2", {queue}, types)});
  const std::string said = Op("Print", {sum, sum}, {{"first_n", int64_t{1}}});
  const std::string update = Op("AssignAddVariableOp", {v, Op("Neg", {said})});
  const std::string fails = Op("Assert", {Op("Less", {x, sum}), x});
  Run({{}, {}, {init, enqueue}});
  const auto plan = Must(session().Prepare({{x}, {noise}, {update, fails}}));
  const int64_t changes = session().change_count();

  EXPECT_EQ(Try(*plan, {Tensor::Scalar(100.0F)}), absl::OkStatus());
  EXPECT_EQ(trial.compared(), 3);
  EXPECT_EQ(session().change_count(), changes);
  EXPECT_THAT(transcript.lines, IsEmpty());

  const Tensor drawn = Must(transcript.Run(*plan, {{Tensor::Scalar(0.0F)}}))[0];
  EXPECT_THAT(transcript.lines, ElementsAre(HasSubstr("[11]")));
  EXPECT_EQ(Show(session().SnapshotVariables()["v"]), "float[] -10");
  const auto fresh = Must(Session(Must(builder.Build())).Prepare({{}, {noise}}));
  EXPECT_EQ(Show(drawn), Show(Must(fresh->Run())[0]));
}

}  // namespace
}  // namespace graphtap
