// Placement, memory, replay and variables.

#include <thread>

#include "tests/runtime/device/device_fixture.h"

namespace graphtap {
namespace {

class DeviceStepTest : public DeviceTest {
 protected:
  std::string Layer(const std::string& input, const std::string& weights) {
    return Op("Relu", {Op("BiasAdd", {Op("MatMul", {input, weights}), Const(RandomFloats({16}))})});
  }

  void ExpectLikeTheCpu(const Plan& plan, const StepSpec& spec, const Tensor& feed) {
    const auto on_cpu = Must(Session(Must(builder.Build())).Prepare(spec));
    ExpectNear(Must(plan.Run({&feed, 1}))[0], Must(on_cpu->Run({&feed, 1}))[0]);
  }

  const std::string x = builder.Placeholder("x", DType::kFloat);
};
ON_EACH_BACKEND(DeviceStepTest);

TEST_P(DeviceStepTest, WeightsStayOnTheDeviceAndShapesOnTheHost) {
  const std::string hidden = Layer(x, Const(RandomFloats({8, 16})));
  const std::string size = Op("Prod", {Op("Shape", {hidden}), Integer(0)}, {{"keep_dims", true}});
  const std::string y = Op("Tanh", {Op("Reshape", {hidden, size})});
  const auto plan = Must(session().Prepare({{x}, {y}}));
  const DeviceWork work = Trace(*plan, {RandomFloats({2, 8})});
  EXPECT_THAT(work.uploads, ElementsAre(2 * 8 * 4));
  EXPECT_THAT(work.kernels, ElementsAre("_FusedMatMul", "_FusedMatMul", "Tanh"));
  EXPECT_THAT(work.downloads, ElementsAre(2 * 16 * 4));
}

TEST_P(DeviceStepTest, AnOpWithNoKernelRunsOnTheCpuBetweenCopies) {
  const std::string y = Op("Neg", {x});
  const StepSpec spec{{x}, {Op("AddV2", {Op("Atan", {y}), Op("Cumsum", {y, Integer(0)})})}};
  const auto plan = Must(session().Prepare(spec));
  const DeviceWork work = Trace(*plan, {RandomFloats({5})});
  EXPECT_THAT(work.kernels, ElementsAre("Neg", "AddV2"));
  EXPECT_THAT(work.downloaders, ElementsAre("_CopyToHost", "_CopyResult"));
  ExpectLikeTheCpu(*plan, spec, RandomFloats({5}));
}

TEST_P(DeviceStepTest, InputsThatAKernelDeclinesGetTheCpusResultOrError) {
  const StepSpec spec{{x}, {Op("Exp", {Op("MatMul", {x, Const(RandomFloats({0, 3}))})})}};
  const auto plan = Must(session().Prepare(spec));
  ExpectLikeTheCpu(*plan, spec, RandomFloats({2, 0}));
  EXPECT_THAT(plan->Run({{RandomFloats({2, 4})}}), FailsWith("Matrix size-incompatible"));
  ExpectLikeTheCpu(*plan, spec, RandomFloats({2, 0}));
}

TEST_P(DeviceStepTest, StepsOfKnownShapesAreReplayedWithNewValues) {
  const StepSpec spec{{x},
                      {Op("Softmax", {Layer(Layer(x, Const(RandomFloats({8, 16}))),
                                            Const(RandomFloats({16, 16})))})}};
  const auto plan = Must(session().Prepare(spec));
  int64_t replays = 0;
  for (int step = 0; step < 20; ++step) {
    if (step == 10) replays = backend->replays;
    ExpectLikeTheCpu(*plan, spec,
                     RandomFloats({1 + step % 2, 8}, -1.0F - static_cast<float>(step)));
  }
  EXPECT_EQ(backend->replays - replays, 10);
}

TEST_P(DeviceStepTest, WithMoreShapesThanAreKeptStepsAreStillRight) {
  const StepSpec spec{{x}, {Layer(x, Const(RandomFloats({8, 16})))}};
  const auto plan = Must(session().Prepare(spec));
  const auto count_replays = [&](int shapes) {
    const int64_t before = backend->replays;
    for (int rows = shapes; rows > 0; --rows)
      ExpectLikeTheCpu(*plan, spec, RandomFloats({rows, 8}));
    return backend->replays - before;
  };
  for (int round = 0; round < 3; ++round) count_replays(64);
  EXPECT_EQ(count_replays(64), 64);
  count_replays(65);
  EXPECT_EQ(count_replays(65), 0);
}

TEST_P(DeviceStepTest, AConvolutionWithAnAssertBesideItIsReplayed) {
  const std::string y =
      Op("Conv2D", {x, Const(RandomFloats({3, 3, 8, 8}))},
         {{"padding", std::string("SAME")}, {"strides", std::vector<int64_t>{1, 1, 1, 1}}});
  const std::string check =
      Op("Assert", {Op("All", {Op("IsFinite", {y}), Const(Ints({4}, {0, 1, 2, 3}))}), y});
  const StepSpec spec{{x}, {Op("Square", {Op("Neg", {y})})}, {check}};
  const auto plan = Must(session().Prepare(spec));
  const int64_t replays = backend->replays;
  for (int step = 0; step < 6; ++step) ExpectLikeTheCpu(*plan, spec, RandomFloats({1, 9, 9, 8}));
  EXPECT_GE(backend->replays - replays, 3);
}

TEST_P(DeviceStepTest, ALongStepStartsBeforeAllOfItIsGathered) {
  std::string y = x;
  for (int i = 0; i < 30; ++i) y = Op("Sin", {y});
  const StepSpec spec{{x}, {y}};
  const auto plan = Must(session().Prepare(spec));
  for (int step = 0; step < 4; ++step) Must(plan->Run({{RandomFloats({5})}}));
  const int64_t replays = backend->replays;
  ExpectLikeTheCpu(*plan, spec, RandomFloats({5}, 0));
  EXPECT_EQ(backend->replays - replays, 2);
  EXPECT_EQ(CountWaits(*plan, {RandomFloats({5})}), 1);
}

TEST_P(DeviceStepTest, LayersOfHalvesAreFusedToo) {
  const auto half = [&](const Tensor& value) { return Const(Must(CastTo(value, DType::kHalf))); };
  const auto number = [&](float value) { return half(Tensor::Scalar(value)); };
  const auto mean = [&](const std::string& of) {
    return Op("Mean", {of, Integer(-1)}, {{"keep_dims", true}});
  };
  std::string y = Op("Cast", {x}, {{"DstT", DType::kHalf}});
  y = Op("Mul", {Op("MatMul", {y, half(RandomFloats({8, 16}))}), half(RandomFloats({16}))});
  const std::string share = Op("Erfc", {Op("Mul", {Op("Neg", {y}), number(0.70710678F)})});
  y = Op("Mul", {Op("Mul", {y, number(0.5)}), share});
  const std::string variance = mean(Op("SquaredDifference", {y, mean(y)}));
  y = Op("Mul", {Op("Rsqrt", {Op("AddV2", {variance, number(1e-3)})}), Op("Sub", {y, mean(y)})});
  y = Op("AddV2", {Op("Mul", {y, half(RandomFloats({1, 16}))}), half(RandomFloats({16}))});
  const StepSpec spec{{x}, {y}};
  const auto plan = Must(session().Prepare(spec));
  const std::vector<Tensor> feeds = {RandomFloats({3, 8})};
  EXPECT_THAT(Trace(*plan, feeds).kernels,
              ElementsAre("Cast", "_FusedMatMul", "_FusedMatMul", "_LayerNorm"));
  const auto on_cpu = Must(Session(Must(builder.Build())).Prepare(spec));
  ExpectNear(Must(plan->Run(feeds))[0], Must(on_cpu->Run(feeds))[0], 1e-2);
}

TEST_P(DeviceStepTest, ATensorLargerThanTheStagingMemoryComesBackWhole) {
  const Tensor feed = RandomFloats({gpu::kStagingBytes / 8 + 1000});
  const std::string y = Op("Cast", {x}, {{"DstT", DType::kFloat}});
  const Tensor back = Must(Must(session().Prepare({{x}, {y}}))->Run({&feed, 1}))[0];
  EXPECT_TRUE(std::ranges::equal(back.values<float>(), feed.values<float>()));
}

TEST_P(DeviceStepTest, RunningOutOfMemoryIsAnErrorAndTheNextStepWorks) {
  options.max_step_bytes = UINT64_MAX;
  const std::string size = builder.Placeholder("size", DType::kInt32);
  StepSpec spec{{x, size}};
  // Each takes almost 8 GiB, and all are still needed when the last is made.
  std::vector<std::string> parts(64);
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = Op("Fill", {size, Op("Mul", {x, Number(static_cast<float>(i))})});
  spec.fetches = {Op("AddN", parts)};
  const auto plan = Must(session().Prepare(spec));
  EXPECT_THAT(plan->Run({{Tensor::Scalar(1.0F), Ints({1}, {2'000'000'000})}}),
              FailsWith("RESOURCE_EXHAUSTED: cannot allocate a float tensor of shape [2000000000] "
                        "on the GPU: out of memory"));
  EXPECT_THAT(plan->Run({{Tensor::Scalar(1.0F), Ints({2}, {65536, 65536})}}),
              FailsWith("under 2^31 elements"));
  EXPECT_EQ(Show(Must(plan->Run({{Tensor::Scalar(1.0F), Ints({1}, {1})}}))[0]), "float[1] [2016]");
}

TEST_P(DeviceStepTest, AStepHasAMemoryLimit) {
  options.max_step_bytes = 1 << 20;
  const std::string y =
      Op("Sum", {Op("Mul", {x, Op("Reshape", {x, Const(Ints({2}, {-1, 1}))})}), Integer(0)});
  EXPECT_THAT(Run({{x}, {y}}, {RandomFloats({600})}),
              HasSubstr("GPU: a step may hold at most 1 MiB"));
}

TEST_P(DeviceStepTest, AVariableStaysOnTheDeviceUntilTheHostNeedsIt) {
  const std::string v = FloatVariable("v");
  const std::string init = Op("AssignVariableOp", {v, Const(Floats({3}, {1, 2, 3}))});
  const std::string update = Op("AssignAddVariableOp", {v, Op("Square", {ReadFloats(v)})});
  const std::string scatter = Op("ResourceScatterUpdate", {v, Integer(1), Number(-1)});
  Run({{}, {}, {init}});
  const auto plan = Must(session().Prepare({{}, {}, {update}}));
  EXPECT_THAT(Trace(*plan).uploads, ElementsAre(12));
  const DeviceWork steady = Trace(*plan);
  EXPECT_THAT(steady.uploads, IsEmpty());
  EXPECT_THAT(steady.downloads, IsEmpty());
  EXPECT_THAT(steady.kernels, ElementsAre("Square", "AssignAddVariableOp"));
  EXPECT_EQ(Show(session().SnapshotVariables()["v"]), "float[3] [6 42 156]");
  Run({{}, {}, {scatter}});
  Must(plan->Run());
  EXPECT_EQ(Show(session().SnapshotVariables()["v"]), "float[3] [42 0 24492]");
  Must(session().RestoreVariables({{"v", Floats({1}, {4})}}));
  Must(plan->Run());
  EXPECT_EQ(Show(session().SnapshotVariables()["v"]), "float[1] [20]");
}

TEST_P(DeviceStepTest, ConcurrentStepsLoseNoUpdateAndSeeWholeValues) {
  const std::string v = FloatVariable("v");
  const std::string ones = Op("OnesLike", {x});
  const std::string init = Op("AssignVariableOp", {v, Op("ZerosLike", {x})});
  const std::string update = Op("AssignAddVariableOp", {v, ones});
  // The queue makes a reader release the variables, while it still has the value to use.
  const std::string value = ReadFloats(v);
  const std::string queue =
      Op("FIFOQueueV2", {}, {{"component_types", std::vector{DType::kInt32}}});
  const std::string wait = builder.Add({"wait", "QueueSizeV2", {queue}, {}, {value}});
  const std::string late = builder.Add({"late", "Identity", {value}, {}, {wait}});
  const std::string spread =
      Op("Sub", {Op("Max", {late, Integer(0)}), Op("Min", {late, Integer(0)})});
  const std::vector<Tensor> feeds = {RandomFloats({100})};
  Run({{x}, {}, {init}}, feeds);
  const auto writer = Must(session().Prepare({{x}, {}, {update}}));
  const auto reader = Must(session().Prepare({{}, {spread}}));
  const auto work = [&] {
    for (int step = 0; step < 100; ++step) {
      EXPECT_EQ(writer->Run(feeds).status(), absl::OkStatus());
      const auto seen = reader->Run();
      EXPECT_EQ(seen.ok() ? Show((*seen)[0]) : seen.status().ToString(), "float[] 0");
    }
  };
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  EXPECT_THAT(session().SnapshotVariables()["v"].values<float>(), Each(400));
}

TEST_P(DeviceStepTest, AStepThatWaitsForAQueueLetsAnotherUseTheVariables) {
  const std::string v = FloatVariable("v");
  const std::string init = Op("AssignVariableOp", {v, Number(1)});
  const std::map<std::string, AttrValue> types = {{"component_types", std::vector{DType::kFloat}}};
  const std::string queue = Op("FIFOQueueV2", {}, types);
  const std::string first = Op("Square", {ReadFloats(v)});
  const std::string give = Op("QueueEnqueueV2", {queue, Op("Neg", {ReadFloats(v)})});
  const std::string sum =
      Op("AddV2", {first, builder.Add({"take", "QueueDequeueV2", {queue}, types, {first}})});
  const auto keeps_it_variable = Must(session().Prepare({{}, {}, {init}}));
  Must(keeps_it_variable->Run());
  const auto taker = Must(session().Prepare({{}, {sum}}));
  const int64_t waits = backend->waits;
  std::jthread taking([&] { EXPECT_EQ(Show(Must(taker->Run())[0]), "float[] 0"); });
  while (backend->waits == waits) std::this_thread::yield();
  EXPECT_EQ(Run({{}, {}, {give}}), "");
}

}  // namespace
}  // namespace graphtap
