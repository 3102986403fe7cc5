// What a GPU and its libraries can do to a step, other than run it.

#include <barrier>
#include <thread>

#include "runtime/device/health.h"
#include "runtime/device/testing/kernel_check.h"
#include "tests/runtime/device/device_fixture.h"

namespace graphtap {
namespace {

class DeviceTroubleTest : public DeviceTest {
 protected:
  // Takes all the memory there is, and gives it back when the test ends.
  void FillTheDevice() {
    for (uint64_t bytes = uint64_t{1} << 30; bytes >= 1 << 20;) {
      const absl::StatusOr<gpu::Address> address = backend->Allocate(bytes);
      if (address.ok()) ballast_.push_back(*address);
      if (!address.ok()) bytes /= 2;
    }
  }

  void TearDown() override {
    for (const gpu::Address address : ballast_) backend->Free(address);
    DeviceTest::TearDown();
  }

  const std::string x = builder.Placeholder("x", DType::kFloat);
  std::vector<std::string> warnings;
  std::vector<absl::Status> fatal_errors;

 private:
  const gpu::HealthWatcher watcher_{
      {[this](absl::string_view text) { warnings.emplace_back(text); },
       [this](const absl::Status& error) { fatal_errors.push_back(error); }}};
  std::vector<gpu::Address> ballast_;
};
ON_EACH_BACKEND(DeviceTroubleTest);

TEST_P(DeviceTroubleTest, ANanGetsThroughADenseLayersReluToTheCheckAfterIt) {
  const std::string product = Op("MatMul", {x, Const(RandomFloats({2, 16}))});
  const std::string y = Op("Relu", {Op("BiasAdd", {product, Const(RandomFloats({16}))})});
  const std::string checked = Op("CheckNumerics", {y}, {{"message", std::string("layer")}});
  EXPECT_THAT(Run({{x}, {checked}}, {Floats({2, 2}, {1, 2, NAN, 3})}),
              HasSubstr("layer : Tensor had NaN values"));
}

TEST_P(DeviceTroubleTest, AShapeThatALibraryRefusesIsRunByOurKernelAndReportedOnce) {
  const StepSpec spec{
      {x},
      {Op("Conv2D", {x, Const(Floats({2, 1, 1, 1}, {2, 3}))},
          {{"padding", std::string("VALID")}, {"strides", std::vector<int64_t>{1, 1, 1, 1}}})}};
  const auto plan = Must(session().Prepare(spec));
  const Tensor images = Must(Broadcasted(Floats({2, 1, 1}, {10, 1}), {65536, 2, 1, 1}));
  for (int step = 0; step < 3; ++step)
    EXPECT_THAT(Must(plan->Run({&images, 1}))[0].values<float>(), Each(23));
  if (!is_real()) {
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("refused a shape")));
  }
}

TEST_P(DeviceTroubleTest, AnotherModelGetsTheMemoryThatIdleContextsHoldAfterABurst) {
  constexpr int kThreads = 3;
  const std::string size = builder.Placeholder("size", DType::kInt32);
  const std::string sum = Op("Sum", {Op("Fill", {size, x}), Integer(0)});
  const StepSpec spec{{x, size}, {sum}};
  const std::vector<Tensor> feeds = {Tensor::Scalar(1.0F), Ints({1}, {1 << 20})};
  const auto old_version = Must(session().Prepare(spec));
  // No step ends before all have begun, so each has a device context.
  struct Meeting final : Profiler {
    void OnOp(const Node& /*node*/, absl::Duration /*time*/) override { all.arrive_and_wait(); }
    std::barrier<> all{kThreads};
  } meeting;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] { Must(old_version->RunWith(feeds, {.profiler = &meeting})); });
  threads.clear();

  FillTheDevice();
  const auto new_version = Must(Session(Must(builder.Build()), options).Prepare(spec));
  EXPECT_THAT(Must(new_version->Run({{feeds[0], Ints({1}, {1 << 21})}}))[0].values<float>(),
              ElementsAre(1 << 21));
  EXPECT_THAT(Must(old_version->Run(feeds))[0].values<float>(), ElementsAre(1 << 20));
  EXPECT_THAT(fatal_errors, IsEmpty());
}

TEST_P(DeviceTroubleTest, ACaptureThatFailsIsReportedAndTheStepStillRuns) {
  if (is_real()) GTEST_SKIP() << "only the test device fails on request";
  const Fault fault("capture");
  const auto plan = PlanFor({{x}, {Op("Neg", {x})}});
  for (int step = 0; step < 4; ++step)
    EXPECT_EQ(Show(Must(plan->Run({{Floats({1}, {2})}}))[0]), "float[1] [-2]");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot be captured as a CUDA graph")));
}

TEST_P(DeviceTroubleTest, ACrashInAKernelIsReportedAsFatalOnce) {
  if (is_real()) GTEST_SKIP() << "only the test device fails on request";
  const auto crash = [this] {
    const Fault fault("crash");
    const auto plan = PlanFor({{x}, {Op("Sin", {x})}});
    const bool worked = plan->Run({{Floats({1}, {0})}}).ok() && gpu::FatalError().ok();
    const bool fails =
        !plan->Run({{Floats({1}, {NAN})}}).ok() && !plan->Run({{Floats({1}, {0})}}).ok();
    const bool is_reported = fatal_errors == std::vector{gpu::FatalError()};
    std::_Exit(worked && fails && is_reported ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(crash(), testing::ExitedWithCode(0), "");
}

TEST_P(DeviceTroubleTest, TheKernelCheckNoticesAWrongKernel) {
  if (is_real()) GTEST_SKIP() << "only the test device fails on request";
  const Fault fault("wrong");
  EXPECT_THAT(gpu::CheckKernel({"Tanh", {Floats({2}, {0, 1})}}, DType::kFloat),
              FailsWith("element 1 is 0.842701 on the GPU, and 0.761594 on the CPU"));
}

}  // namespace
}  // namespace graphtap
