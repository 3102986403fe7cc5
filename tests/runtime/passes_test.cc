#include <thread>

#include "runtime/cpu/instruction_sets.h"
#include "tests/runtime/passes_fixture.h"

namespace graphtap {
namespace {

TEST_F(PassesTest, FoldsAndMergesOnlyWhatHasNoEffect) {
  const std::string two = Op("Sqrt", {Op("Identity", {Number(4)})});
  const auto branch = [&] { return Op("Print", {Op("Mul", {x, two}), two}); };
  const std::string checked = Op("CheckNumerics", {two}, {{"message", std::string("m")}});
  const std::string y = Op("AddN", {branch(), branch(), checked});
  EXPECT_THAT(OpsFor({y}, Floats({}, {3})),
              ElementsAre("CheckNumerics", "Mul", "Print", "Print", "AddN"));
  EXPECT_THAT(OpsFor({y}, Floats({}, {3}), "-merge"), Contains("Mul").Times(2));
  EXPECT_THAT(OpsFor({y}, Floats({}, {3}), "-fold"), Contains("Sqrt"));
}

TEST_F(PassesTest, AConstantThatFailsDoesSoInItsTurn) {
  const std::string before = Say("before");
  const std::string y = Op("FloorDiv", {Integer(1), Integer(0)});
  EXPECT_THAT(Run({.targets = {before, y}}), HasSubstr("division by zero"));
  EXPECT_THAT(transcript.lines, SizeIs(1));
}

TEST_F(PassesTest, AConvolutionTakesInItsPaddingNormResidualAndActivation) {
  const std::string padded = Op("Pad", {x, Const(Ints({4, 2}, {0, 0, 1, 1, 1, 1, 0, 0}))});
  const std::string convolved = Convolve("Conv2D", padded, {3, 3, 20, 20}, "VALID");
  const std::string variance = Const(RandomFloats({20}, 0.1F));
  const std::string normed = Op(
      "FusedBatchNormV3",
      {Op("BiasAdd", {convolved, Weights({20})}), Weights({20}), variance, Weights({20}), variance},
      {{"is_training", false}});
  const std::string first = Op("Relu", {Op("AddV2", {x, normed})});
  const std::string scaled =
      Op("Mul", {Weights({1, 1, 1, 20}), Convolve("DepthwiseConv2dNative", first, {3, 3, 20, 1})});
  const std::string second = Op("Relu6", {Op("Sub", {scaled, Number(1)})});
  const std::string y =
      Op("LeakyRelu", {Op("AddV2", {Convolve("Conv2D", second, {1, 1, 20, 20}), first})},
         {{"alpha", 0.3F}});
  Tensor image = RandomFloats({2, 9, 11, 20});
  image.mutable_values<float>()[0] = std::nanf("");  // No fused activation may hide it.
  EXPECT_THAT(OpsFor({y}, image), ElementsAre("_FusedConv2D", "_ConvolutionChain"));
  EXPECT_THAT(OpsFor({y}, image, "-chain"),
              ElementsAre("_FusedConv2D", "_FusedDepthwiseConv2dNative", "_FusedConv2D"));
  EXPECT_THAT(OpsFor({y, convolved, scaled}, image), Contains("FusedBatchNormV3"));
  EXPECT_THAT(OpsFor({y, normed + ":1"}, image), Contains("FusedBatchNormV3"));
  for (const auto& [off, op] : {std::pair("-padding", "Pad"),
                                {"-batch_norm -chain", "Mul"},
                                {"-bias", "BiasAdd"},
                                {"-residual -chain", "AddV2"},
                                {"-activation", "Relu6"}}) {
    EXPECT_THAT(OpsFor({y}, image, off), Contains(op));
  }
}

TEST_F(PassesTest, EveryWayToConvolveAppliesAFoldedScale) {
  // These run as a product, by Winograd, by oneDNN, by rows, as a depthwise convolution, and by the
  // definition.
  for (const Shape& filter : {Shape{1, 1, 32, 40}, Shape{3, 3, 32, 40}, Shape{2, 2, 32, 40},
                              Shape{3, 3, 3, 8}, Shape{3, 3, 1, 1}, Shape{2, 2, 32, 1}}) {
    const int64_t dilation = filter == Shape{2, 2, 32, 1} ? 12 : 1;
    const std::string convolved = Op("Conv2D", {x, Weights(filter)},
                                     {{"strides", List{1, 1, 1, 1}},
                                      {"dilations", List{1, dilation, dilation, 1}},
                                      {"padding", std::string("SAME")}});
    EXPECT_THAT(
        OpsFor({Op("Mul", {convolved, Weights({filter[3]})})}, RandomFloats({1, 8, 9, filter[2]})),
        ElementsAre("_FusedConv2D"));
  }
}

TEST_F(PassesTest, AChainOfConvolutionsGivesTheSameByRowsAsWhole) {
  const auto finish = [&](const char* activation, const std::string& layer, int64_t channels) {
    return Op(activation, {Op("BiasAdd", {layer, Weights({channels})})});
  };
  std::string y = finish("Relu6", Convolve("Conv2D", x, {3, 3, 3, 48}, "SAME", 2), 48);
  y = finish("Tanh", Convolve("DepthwiseConv2dNative", y, {5, 5, 48, 1}, "VALID"), 48);
  y = finish("Relu", Convolve("Conv2D", y, {1, 1, 48, 80}), 80);
  y = finish("Sigmoid", Convolve("DepthwiseConv2dNative", y, {3, 3, 80, 1}, "SAME", 2), 80);
  y = Op("AddV2", {Convolve("Conv2D", y, {1, 1, 80, 7}, "SAME", 2), Weights({1, 1, 1})});
  // Only the first image is large enough to go by rows.
  for (const Shape& shape : {Shape{3, 121, 130, 3}, Shape{1, 20, 11, 3}, Shape{0, 20, 20, 3}})
    EXPECT_THAT(OpsFor({y}, RandomFloats(shape)), ElementsAre("_ConvolutionChain"));
  EXPECT_THAT(Run({{x}, {y}}, {RandomFloats({1, 20, 20, 4})}),
              HasSubstr("divisible by filter depth: 4 vs 3 (at node 'Conv2D"));
}

TEST_F(PassesTest, AMaximumTakesInItsPaddingOnlyAfterARelu) {
  const auto pool = [&](const std::string& input) {
    const std::string padded = Op("Pad", {input, Const(Ints({4, 2}, {0, 0, 1, 1, 2, 0, 0, 0}))});
    return Op("MaxPool", {padded},
              {{"ksize", List{1, 3, 3, 1}},
               {"strides", List{1, 2, 2, 1}},
               {"padding", std::string("VALID")}});
  };
  const Tensor image = RandomFloats({2, 8, 9, 20}, -9);
  EXPECT_THAT(OpsFor({pool(Op("Relu", {x}))}, image), ElementsAre("Relu", "MaxPool"));
  EXPECT_THAT(OpsFor({pool(x)}, image), ElementsAre("Pad", "MaxPool"));
}

TEST_F(PassesTest, AFusedAddStillBroadcasts) {
  for (const Shape& shape :
       std::vector<Shape>{{}, {6}, {2, 3}, {4, 1, 1}, {1, 4, 2, 3}, {5, 4, 2, 3}}) {
    const std::string product = Op("MatMul", {x, Weights({8, 6})});
    const std::string reshaped =
        shape == Shape{6} ? product : Op("Reshape", {product, Const(Ints({3}, {-1, 2, 3}))});
    EXPECT_THAT(
        OpsFor({Op("Tanh", {Op("AddV2", {Weights(shape), reshaped})})}, RandomFloats({4, 8})),
        ElementsAre("_FusedMatMul"));
  }
}

TEST_F(PassesTest, RecognizesGelu) {
  const std::string half = Op("Mul", {Number(0.5), x});
  const std::string erf =
      Op("AddV2", {Number(1), Op("Erf", {Op("RealDiv", {x, Number(1.4142135F)})})});
  const std::string erfc = Op("Erfc", {Op("Mul", {Op("Neg", {x}), Number(0.70710677F)})});
  const auto tanh = [&](float cubic) {
    const std::string inner =
        Op("AddV2", {x, Op("Mul", {Number(cubic), Op("Pow", {x, Number(3)})})});
    return Op("AddV2", {Number(1), Op("Tanh", {Op("Mul", {Number(0.79788456F), inner})})});
  };
  const Tensor values = RandomFloats({50}, -6);
  EXPECT_THAT(OpsFor({Op("Mul", {half, erf}), Op("Mul", {half, erfc})}, values),
              Each("_GeluExact"));
  EXPECT_THAT(OpsFor({Op("Mul", {half, tanh(0.044715F)})}, values),
              ElementsAre("_GeluApproximate"));
  EXPECT_THAT(OpsFor({Op("Mul", {half, tanh(0.05F)})}, values), Contains("Tanh"));
  EXPECT_THAT(OpsFor({Op("Mul", {half, erf})}, values, "-gelu"), Contains("Erf"));
  EXPECT_THAT(OpsFor({Op("Mul", {x, Op("Sigmoid", {x})})}, values), ElementsAre("_Swish"));
  const std::string line = Op("AddV2", {Op("Mul", {x, Number(1.F / 6)}), Number(0.5)});
  const std::string gate = Op("Minimum", {Op("Maximum", {line, Number(0)}), Number(1)});
  EXPECT_THAT(OpsFor({Op("Mul", {x, gate})}, RandomFloats({50}, -6)), ElementsAre("_HardSwish"));
}

TEST_F(PassesTest, RecognizesLayerNormOverAnyAxis) {
  for (const int32_t axis : {-1, 0}) {
    const auto mean_of = [&](const std::string& input) {
      return Op("Mean", {input, Const(Ints({1}, {axis}))}, {{"keep_dims", true}});
    };
    const std::string mean = mean_of(x);
    const std::string variance = mean_of(Op("SquaredDifference", {x, Op("StopGradient", {mean})}));
    const std::string factor =
        Op("Mul", {Op("Rsqrt", {Op("AddV2", {variance, Number(0.001F)})}), Weights({37})});
    const std::string y = Op("AddV2", {Op("Mul", {x, factor}),
                                       Op("Sub", {Weights({1, 37}), Op("Mul", {mean, factor})})});
    EXPECT_THAT(OpsFor({y}, RandomFloats({5, 37})), ElementsAre("_LayerNorm"));
    EXPECT_THAT(OpsFor({y}, RandomFloats({5, 37}), "-layer_norm"), Contains("Rsqrt"));
  }
}

TEST_F(PassesTest, AVariableIsConstantWhileNoPlanCanWriteIt) {
  builder.Add({"v", "VarHandleOp", {}, {{"dtype", DType::kFloat}, {"shape", PartialShape()}}});
  const std::string y =
      Op("Mul", {x, Op("Neg", {Op("ReadVariableOp", {"v"}, {{"dtype", DType::kFloat}})})});
  const std::string assign = Op("AssignVariableOp", {"v", x});
  const Tensor one = Floats({}, {1});
  const auto reader = Must(session().Prepare({{x}, {y}}));
  EXPECT_THAT(reader->Run({&one, 1}), FailsWith("uninitialized value v"));
  Run({{x}, {}, {assign}}, {Floats({}, {2})});
  EXPECT_THAT(OpsOf(*reader, one, "float[] -2"), ElementsAre("Mul"));

  auto writer = Must(session().Prepare({{x}, {}, {assign}}));
  EXPECT_TRUE(writer->changes_state());
  EXPECT_FALSE(reader->changes_state());
  Must(writer->Run({{Floats({}, {3})}}));
  EXPECT_THAT(OpsOf(*reader, one, "float[] -3"), Contains("ReadVariableOp"));
  writer.reset();
  EXPECT_THAT(OpsOf(*reader, one, "float[] -3"), ElementsAre("Mul"));

  Must(session().RestoreVariables({{"v", Floats({}, {4})}}));
  EXPECT_THAT(OpsOf(*reader, one, "float[] -4"), ElementsAre("Mul"));
  EXPECT_EQ(Show(session().SnapshotVariables().at("v")), "float[] 4");
  EXPECT_THAT(session().RestoreVariables({{"v", Ints({}, {4})}}),
              FailsWith("'v' is float, not int32"));
}

TEST_F(PassesTest, ASteadyStepAllocatesNoTensorAndLeavesItsFeedAlone) {
  const std::string hidden = Op("Exp", {Op("MatMul", {Op("Neg", {x}), Weights({30, 30})})});
  const std::string y = Op("Softmax", {Op("Mul", {hidden, x})});
  const auto plan = Must(session().Prepare({{x}, {y}}));
  const Tensor feed = RandomFloats({20, 30});
  OpList list;
  const auto step = [&] {
    Must(plan->RunWith({&feed, 1}, {.profiler = &list}));
    return list.allocations;
  };
  const int64_t first = step();
  for (int i = 0; i < 100; ++i) ASSERT_EQ(step(), first);
  ExpectNear(feed, RandomFloats({20, 30}), 0);
}

TEST_F(PassesTest, AStepHasAMemoryLimit) {
  options.max_step_bytes = 1 << 20;
  const std::string y = Op("Mul", {x, Op("Reshape", {x, Const(Ints({2}, {-1, 1}))})});
  EXPECT_THAT(Run({{x}, {y}}, {RandomFloats({600})}),
              AllOf(HasSubstr("a step may hold at most 1 MiB"), HasSubstr(y)));
  EXPECT_THAT(Run({{x}, {y}}, {RandomFloats({400})}), testing::StartsWith("float[400,400]"));
}

TEST_F(PassesTest, ConcurrentStepsOfManyShapesAgree) {
  const std::string y =
      Op("Relu", {Convolve("Conv2D", Convolve("Conv2D", x, {3, 3, 8, 32}), {1, 1, 32, 64})});
  const auto plan = Must(session().Prepare({{x}, {y}}));
  std::vector<std::jthread> threads;
  for (int64_t size = 20; size < 24; ++size) {
    const Tensor feed = RandomFloats({1, size, size, 8});
    const Tensor wanted = Must(Must(session().Prepare({{x}, {y}}))->Run({&feed, 1}))[0];
    threads.emplace_back([&plan, feed, wanted] {
      for (int i = 0; i < 3; ++i) ExpectNear(Must(plan->Run({&feed, 1}))[0], wanted);
    });
  }
}

TEST_F(PassesTest, Bfloat16RoundsOnlyLargeProductsAndOnlyIfAllowed) {
  const std::string large = Op("Tanh", {Op("MatMul", {x, Weights({64, 80})})});
  const std::string small = Op("MatMul", {x, Weights({64, 8})});
  const Tensor feed = RandomFloats({9, 64});
  const auto run = [&](bool allow) {
    Session fresh(Must(builder.Build()), {.allow_bfloat16 = allow});
    return Must(Must(fresh.Prepare({{x}, {large, small}}))->Run({&feed, 1}));
  };
  const std::vector<Tensor> exact = run(false);
  const std::vector<Tensor> rounded = run(true);
  ExpectNear(rounded[0], exact[0], 0.03);
  ExpectNear(rounded[1], exact[1], 0);
  EXPECT_EQ(!std::ranges::equal(rounded[0].values<float>(), exact[0].values<float>()),
            HasBfloat16Products());
}

TEST(PassNamesTest, AWrongOneIsNamed) {
  EXPECT_THAT(ParseDisabledPasses("-fuse"), FailsWith("'-fuse'"));
}

}  // namespace
}  // namespace graphtap
