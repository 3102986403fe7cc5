#include "graphtap/runtime/workbench.h"

#include "graphtap/proto/graph.pb.h"
#include "graphtap/runtime/inspect.h"
#include "tests/runtime/random_tensors.h"
#include "tests/runtime/session_fixture.h"

namespace graphtap {
namespace {

class WorkbenchTest : public SessionTest {
 protected:
  // Holds a step's results and prints, without the names of the nodes, which may change.
  struct Outcome {
    absl::StatusOr<std::vector<Tensor>> results;
    std::vector<std::string> said;
  };

  class Ear final : public Listener {
   public:
    void OnPrint(const PrintEvent& print) override { said.emplace_back(print.text); }
    void OnFailure(const FailureEvent& failure) override { said.emplace_back(failure.text); }

    std::vector<std::string> said;
  };

  // The passes are off, so that only the transformation is tested.
  static Outcome Try(const std::shared_ptr<const Graph>& graph, const StepSpec& step,
                     const Tensor& x) {
    Session session(graph, {.disabled_passes = Must(ParseDisabledPasses("off"))});
    if (graph->FindNode("init").ok()) Must(Must(session.Prepare({.targets = {"init"}}))->Run());
    Ear ear;
    Listener* const listener = &ear;
    return {Must(session.Prepare(step))->Run({&x, 1}, {&listener, 1}), std::move(ear.said)};
  }

  std::string Resource(const std::string& name, const Tensor& value) {
    builder.Add({name,
                 "VarHandleOp",
                 {},
                 {{"dtype", DType::kFloat}, {"shape", PartialShape{value.shape()}}}});
    inits.push_back(Op("AssignVariableOp", {name, Const(value)}));
    return name;
  }

  std::string Reference(const std::string& name, const Tensor& value) {
    builder.Add({name,
                 "VariableV2",
                 {},
                 {{"dtype", DType::kFloat}, {"shape", PartialShape{value.shape()}}}});
    inits.push_back(Op("Assign", {name, Const(value)}));
    return name;
  }

  // Adds a function that prints its name, and multiplies by a variable.
  FunctionName Layer(const std::string& name) {
    GraphBuilder body;
    body.Placeholder("in", DType::kFloat);
    body.Add({"say", "PrintV2", {body.Const("text", Text(name))}});
    body.Add({"w",
              "ReadVariableOp",
              {body.Placeholder("handle", DType::kResource)},
              {{"dtype", DType::kFloat}}});
    body.Add({"out", "MatMul", {"in", "w"}});
    return builder.Function(name, body, {{"out", DType::kFloat}});
  }

  // All the tensors are [2,2]. Each print or assert waits for the one before.
  void AddRandomNode(std::mt19937& random, std::vector<std::string>& tensors,
                     std::vector<std::string>& last_effect) {
    const auto pick = [&] {
      return tensors[tensors.size() - 1 - random() % std::min<size_t>(tensors.size(), 3)];
    };
    const std::string name = absl::StrCat("n", tensors.size());
    const std::string total = Op("Sum", {pick(), Const(Ints({2}, {0, 1}))});
    const std::string is_positive = Op("Greater", {total, Number(0)});
    const Tensor weights = RandomFloats({2, 2}, -static_cast<float>(random() % 3));
    const std::vector<DType> floats = {DType::kFloat};
    NodeSpec node{name};
    switch (random() % 8) {
      case 0:
        node = {name,
                "Relu",
                {Op("AddV2", {Op("MatMul", {pick(), Const(weights)}), Const(RandomFloats({2}))})}};
        break;
      case 1:
        node = {name, random() % 2 == 0 ? "Mul" : "Sub", {pick(), Op("Tanh", {pick()})}};
        break;
      case 2:
        node = {name, "AddV2", {pick(), Op("Neg", {Reference(name + "/v", weights)})}};
        break;
      case 3:
        node = {name,
                "Print",
                {pick(), is_positive},
                {{"message", name}},
                std::exchange(last_effect, {name})};
        break;
      case 4:
        builder.Add({name + "/check",
                     "Assert",
                     {Op("Greater", {total, Number(-1)}), Const(Text(name))},
                     {},
                     std::exchange(last_effect, {name + "/check"})});
        node = {name, "Identity", {random() % 2 == 0 ? pick() : Const(weights)}, {}, last_effect};
        break;
      case 5:
        node = {name,
                "StatefulPartitionedCall",
                {pick(), Resource(name + "/v", weights)},
                {{"f", Layer(name + "f")}, {"Tout", floats}},
                std::exchange(last_effect, {name})};
        break;
      case 6:
        node = {name,
                "If",
                {is_positive, pick(), Resource(name + "/v", weights)},
                {{"then_branch", Layer(name + "a")},
                 {"else_branch", Layer(name + "b")},
                 {"Tout", floats}},
                std::exchange(last_effect, {name})};
        break;
      default: {
        const std::string sides = Op("Switch", {pick(), is_positive});
        node = {name, "Merge", {Op("Neg", {sides}), Op("Identity", {sides + ":1"})}};
      }
    }
    tensors.push_back(builder.Add(node));
  }

  const std::string x = builder.Placeholder("x", DType::kFloat, {Shape{-1, 2}});
  std::vector<std::string> inits;
};

class WorkbenchPropertyTest : public WorkbenchTest, public testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Seed, WorkbenchPropertyTest, testing::Range(0, 60));

TEST_P(WorkbenchPropertyTest, ResultsPrintsAndAssertsAreKept) {
  std::mt19937 random(GetParam());
  std::vector<std::string> tensors = {x};
  std::vector<std::string> last_effect;
  while (tensors.size() < 9) AddRandomNode(random, tensors, last_effect);
  builder.Add({"init", "NoOp", {}, {}, inits});
  builder.Add({"y", "AddV2", {tensors.back(), x}});
  Run({.targets = {"init"}});
  const auto graph = Must(builder.Build());
  const StepSpec step{{x}, {"y", tensors[random() % tensors.size()]}};
  const auto frozen = Must(Freeze(graph, step, session().SnapshotVariables())).graph;
  EXPECT_EQ(std::ranges::count(frozen->nodes(), "VarHandleOp", &Node::op), 0);
  const Replicas replicas = Must(Replicate(graph, step, 2, {"init"}));
  const auto& second = replicas.names[1];
  const std::vector<std::pair<std::shared_ptr<const Graph>, StepSpec>> others = {
      {Must(Extract(graph, {step.feeds, step.fetches, {"init"}})).graph, step},
      {frozen, step},
      {Must(Optimize(frozen, step)).graph, step},
      {Must(Optimize(graph, {step.feeds, step.fetches, {"init"}})).graph, step},
      {Must(Place(*graph, {{"worker"}, {{"ps"}}})).graph, step},
      {replicas.graph, {{second.at(x)}, {second.at("y"), second.at(step.fetches[1])}}}};
  for (const Tensor& value : {RandomFloats({2, 2}, 0), RandomFloats({2, 2}, -3)}) {
    const Outcome wanted = Try(graph, step, value);
    for (size_t k = 0; k < others.size(); ++k) {
      SCOPED_TRACE(absl::StrCat("transformation ", k));
      const Outcome got = Try(others[k].first, others[k].second, value);
      EXPECT_EQ(got.said, wanted.said);
      ASSERT_EQ(got.results.status().code(), wanted.results.status().code());
      for (size_t i = 0; got.results.ok() && i < 2; ++i)
        ExpectNear((*got.results)[i], (*wanted.results)[i]);
    }
    EXPECT_THAT(Try(Must(Optimize(frozen, step, {.strips_checks = true})).graph, step, value).said,
                IsEmpty());
  }
}

TEST_F(WorkbenchTest, AHandlerRenamesReplacesAndDrops) {
  builder.Add({"wait", "NoOp", {}, {}, {Say("hello")}});
  builder.Add({"y", "Neg", {x}, {}, {"wait"}});
  const Transformed made =
      Must(Transform(*Must(builder.Build()), [](const Node& node, NodeCopy& copy) {
        copy.name = "new/" + copy.name;
        copy.is_dropped = node.op == "NoOp";
        if (node.op == "Neg") copy.op = "Square";
        return absl::OkStatus();
      }));
  EXPECT_FALSE(made.names.contains("wait"));
  const Outcome got =
      Try(made.graph, {{made.names.at(x)}, {made.names.at("y")}}, Floats({1, 2}, {2, 3}));
  EXPECT_EQ(Show(Must(got.results)[0]), "float[1,2] [[4 9]]");
  EXPECT_THAT(got.said, ElementsAre("hello"));
}

TEST_F(WorkbenchTest, ExtractCutsAtAnyOutputAndKeepsOnlyTheFunctionsThatAreCalled) {
  Layer("unused");
  builder.Add({"halves", "Unpack", {x}, {{"num", int64_t{2}}}});
  builder.Add({"y", "Neg", {"halves:1"}});
  const Transformed made = Must(Extract(Must(builder.Build()), {{"halves:1"}, {"y"}}));
  EXPECT_EQ(made.graph->nodes().size(), 2);
  EXPECT_EQ(made.graph->message().library().function_size(), 0);
  EXPECT_EQ(Show(Must(Try(made.graph, {{made.names.at("halves:1")}, {"y"}}, Float(2)).results)[0]),
            "float[] -2");
}

TEST_F(WorkbenchTest, ExtractReachesIntoACall) {
  builder.Add({"call", Layer("f").name, {x, Resource("w", RandomFloats({2, 5}))}});
  const auto graph = Must(Extract(Must(builder.Build()), {{x}, {"call/in"}})).graph;
  const Outcome got = Try(graph, {{x}, {"call/in"}}, Floats({1, 2}, {2, 3}));
  EXPECT_EQ(Show(Must(got.results)[0]), "float[1,2] [[2 3]]");
  EXPECT_THAT(got.said, IsEmpty());
}

TEST_F(WorkbenchTest, OptimizeKeepsADefaultThatCanBeFed) {
  builder.Add({"k", "PlaceholderWithDefault", {Number(2)}, {{"shape", PartialShape()}}});
  builder.Add({"y", "Neg", {"k"}});
  const auto graph = Must(Optimize(Must(builder.Build()), {{}, {"y"}})).graph;
  EXPECT_EQ(Show(Must(Try(graph, {{"k"}, {"y"}}, Float(5)).results)[0]), "float[] -5");
}

TEST_F(WorkbenchTest, OptimizeGathersTheManyPrintsThatAChainWaitsFor) {
  std::string last = x;
  for (int i = 0; i < 100; ++i)
    last = builder.Add(
        {absl::StrCat("link", i), "Identity", {last}, {}, {Say(absl::StrCat("say", i))}});
  builder.Add({"y", "Neg", {last}});
  const auto graph = Must(Optimize(Must(builder.Build()), {{x}, {"y"}})).graph;
  for (const Node& node : graph->nodes()) EXPECT_LT(node.control_inputs.size(), 20);
  EXPECT_EQ(Try(graph, {{x}, {"y"}}, Floats({1, 2}, {2, 3})).said.size(), 100);
}

TEST_F(WorkbenchTest, WeightsInBranchesAreQuantizedButNotABiasWithAMask) {
  GraphBuilder body;
  body.Add({"out",
            "MatMul",
            {body.Placeholder("in", DType::kFloat), body.Placeholder("w", DType::kFloat)}});
  const FunctionName layer = builder.Function("layer", body, {{"out", DType::kFloat}});
  const std::string inner = Op(
      "If",
      {Op("Greater", {Op("Size", {x}), Const(Ints({}, {0}))}), x, Const(RandomFloats({64, 300}))},
      {{"then_branch", layer}, {"else_branch", layer}, {"Tout", std::vector{DType::kFloat}}});
  Tensor masked = RandomFloats({300});
  masked.mutable_values<float>()[0] = -1e4;
  builder.Add({"y", "BiasAdd", {inner, Const(masked)}});
  builder.Add({"z", "BiasAdd", {Op("Tanh", {"y"}), Const(RandomFloats({300}, 0.5))}});
  const auto count = [&](const std::string& fetch) {
    const auto made = Must(Quantize(Must(builder.Build()), {{x}, {fetch}})).graph;
    return std::ranges::count(made->nodes(), "Dequantize", &Node::op);
  };
  EXPECT_EQ(count("y"), 1);
  EXPECT_EQ(count("z"), 2);
}

TEST_F(WorkbenchTest, AStepThatWritesAVariableIsNotFrozen) {
  AddCounter();
  const StepSpec step{.fetches = {"count"}};
  EXPECT_THAT(Freeze(Must(builder.Build()), step, {}), FailsWith("has no value"));
  EXPECT_THAT(Freeze(Must(builder.Build()), step, {{"v", Ints({}, {0})}}),
              FailsWith("changes a variable"));
}

TEST_F(WorkbenchTest, AScaleIsNotFoldedIntoAWeightThatWouldOverflowOrVanish) {
  const std::string input = builder.Placeholder("input", DType::kFloat);
  for (const auto& [size, given] : {std::pair(1e30F, 0.F), {1e-30F, INFINITY}}) {
    const std::string y =
        Op("Mul", {Op("MatMul", {input, Const(Floats({1, 1}, {size}))}), Number(size)});
    const StepSpec step{{input}, {y}};
    const Tensor feed = Floats({1, 1}, {given});
    ExpectNear(Must(Try(Must(Optimize(Must(builder.Build()), step)).graph, step, feed).results)[0],
               feed);
  }
}

TEST_F(WorkbenchTest, AQuantizedNetworkIsSmallNearAndRunsOnIntegers) {
  const std::map<std::string, AttrValue> window = {{"strides", std::vector<int64_t>{1, 1, 1, 1}},
                                                   {"padding", "SAME"}};
  const std::string image = builder.Placeholder("image", DType::kFloat);
  const auto layer = [&](const std::string& input) {
    return Op("Relu",
              {Op("BiasAdd", {Op("Conv2D", {input, Const(RandomFloats({3, 3, 32, 32}))}, window),
                              Const(RandomFloats({32}))})});
  };
  const std::string rows =
      Op("Reshape", {Op("AddV2", {layer(layer(image)), image}), Const(Ints({2}, {-1, 32}))});
  builder.Add({"y", "MatMul", {rows, Const(RandomFloats({64, 32}))}, {{"transpose_b", true}}});
  const auto graph = Must(builder.Build());
  const StepSpec step{{image}, {"y"}};
  const Tensor sample = RandomFloats({2, 5, 5, 32});
  const auto made = Must(Quantize(graph, step, std::vector<std::vector<Tensor>>{{sample}})).graph;
  EXPECT_LT(made->message().ByteSizeLong(), graph->message().ByteSizeLong() * 0.33);
  struct : Profiler {
    void OnOp(const Node& node, absl::Duration /*time*/) override { ops.emplace_back(node.op); }
    std::vector<std::string> ops;
  } seen;
  const Tensor fast =
      Must(Must(Session(made).Prepare(step))->RunWith({&sample, 1}, {.profiler = &seen}))[0];
  EXPECT_EQ(
      std::ranges::count(seen.ops, "_Int8Conv2D") + std::ranges::count(seen.ops, "_Int8MatMul"), 3);
  const auto distance = [&](const std::shared_ptr<const Graph>& other) {
    const Tensor wanted = Must(Try(other, step, sample).results)[0];
    std::array<double, 2> squares{};
    for (int64_t i = 0; i < fast.size(); ++i) {
      squares[0] += std::pow(fast.values<float>()[i] - wanted.values<float>()[i], 2);
      squares[1] += std::pow(wanted.values<float>()[i], 2);
    }
    return std::sqrt(squares[0] / squares[1]);
  };
  EXPECT_LT(distance(made), 0.003);
  EXPECT_THAT(distance(graph), testing::AllOf(testing::Gt(0.001), testing::Lt(0.03)));
}

TEST_F(WorkbenchTest, DevicesMergeAndVariablesAreSharedOut) {
  const auto merged = Must(DeviceSpec::Parse("/job:ps/task:1/cpu:0"))
                          .OverriddenBy(Must(DeviceSpec::Parse("/device:gpu:*/task:2")));
  EXPECT_EQ(merged.ToString(), "/job:ps/task:2/device:GPU:0");
  EXPECT_THAT(DeviceSpec::Parse("/task:one"), FailsWith("'task:one' is no part"));
  Resource("big", RandomFloats({100}));
  Reference("small", Float(1));
  builder.Add({"slot",
               "VariableV2",
               {},
               {{"dtype", DType::kFloat},
                {"shape", PartialShape()},
                {"_class", std::vector<std::string>{"loc:@small"}}}});
  Resource("third", Float(1));
  const auto graph = Must(Transform(*Must(builder.Build()), [](const Node& node, NodeCopy& copy) {
                       copy.device = node.name == "x" ? "/gpu:1" : "";
                       return absl::OkStatus();
                     })).graph;
  PlaceOptions wishes{{"worker"}, {{.job = "ps", .task = 0}, {.job = "ps", .task = 1}}};
  const auto device_of = [&](const std::string& name) {
    const auto placed = Must(Place(*graph, wishes)).graph;
    return placed->nodes()[Must(placed->FindNode(name))].message->device();
  };
  EXPECT_EQ(device_of(x), "/job:worker/device:GPU:1");
  EXPECT_EQ(device_of("third"), "/job:ps/task:0");
  EXPECT_EQ(device_of(inits[1]), "/job:ps/task:1");
  EXPECT_EQ(device_of("slot"), "/job:ps/task:1");
  wishes.balances_size = wishes.keeps_placed = true;
  EXPECT_EQ(device_of(x), "/gpu:1");
  EXPECT_EQ(device_of("third"), "/job:ps/task:1");
}

TEST_F(WorkbenchTest, InspectGivesUpOnALoopThatNeverEndsOnZeros) {
  GraphBuilder test;
  test.Add(
      {"goes_on", "Less", {test.Placeholder("z", DType::kFloat), test.Const("one", Float(1))}});
  GraphBuilder body;
  body.Add({"next", "Square", {body.Placeholder("z", DType::kFloat)}});
  builder.Add({"y",
               "While",
               {builder.Placeholder("start", DType::kFloat, {Shape()})},
               {{"cond", builder.Function("test", test, {{"goes_on", DType::kBool}})},
                {"body", builder.Function("body", body, {{"next", DType::kFloat}})}}});
  const auto graph = Must(builder.Build());
  const Inspection found = Must(Inspect({graph, std::make_unique<Session>(graph)}));
  EXPECT_THAT(found.trouble, FailsWith("a loop takes over 20000 turns"));
  for (const NodeFacts& facts : found.nodes)
    EXPECT_TRUE(facts.node->op != "Square" || !facts.flops.has_value());
}

TEST_F(WorkbenchTest, InspectFindsShapesAndCountsOnlyTheFlopsThatItKnows) {
  builder.Add({"call", Layer("f").name, {x, Resource("w", RandomFloats({2, 5}))}});
  builder.Add({"y", "Lgamma", {"call"}});
  const auto graph = Must(builder.Build());
  const Inspection found = Must(Inspect({graph, std::make_unique<Session>(graph)}));
  const auto facts = [&](const std::string& name) {
    return *std::ranges::find(found.nodes, name, &NodeFacts::name);
  };
  EXPECT_THAT(found.outputs, ElementsAre("y"));
  EXPECT_EQ(found.parameters, 10);
  EXPECT_EQ(facts("y").outputs[0].shape.dims, (Shape{-1, 5}));
  EXPECT_EQ(facts("call/out").flops, 20);
  EXPECT_EQ(facts("call/out").bytes, 4 * (2 + 10 + 5));
  EXPECT_EQ(facts("y").flops, std::nullopt);
  EXPECT_TRUE(facts("call/say").runs);
  EXPECT_FALSE(facts(inits[0]).runs);
}

}  // namespace
}  // namespace graphtap
