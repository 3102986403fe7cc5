#include <thread>

#include "tests/runtime/session_fixture.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

TEST_F(SessionTest, RunsOnlyWhatIsNeededInFileOrder) {
  Say("c", {"b", "a"});
  Say("a");
  Say("unused");
  Say("b");
  builder.Add({"lacking", "NoSuchOp"});
  EXPECT_EQ(Run({.targets = {"c"}}), "");
  EXPECT_THAT(transcript.lines, ElementsAre("a stderr a", "b stderr b", "c stderr c"));
  ASSERT_THAT(session().UnplannedLoggingNodes(), SizeIs(1));
  EXPECT_EQ(session().UnplannedLoggingNodes()[0]->name, "unused");
}

TEST_F(SessionTest, NamesAllLackingOpsAtOnce) {
  builder.Add({"n", "AddV2", {builder.Add({"a", "Foo"}), builder.Add({"b", "Bar"})}});
  EXPECT_THAT(Run({.fetches = {"n"}}), HasSubstr("'Bar' (at node 'b'), 'Foo' (at node 'a')"));
}

TEST_F(SessionTest, AFeedCutsOffWhatWouldComputeIt) {
  builder.Add({"y", "Neg", {builder.Add({"x", "NoSuchOp"})}, {{"T", DType::kInt32}}});
  EXPECT_EQ(Run({{"x:0"}, {"y"}}, {Ints({}, {3})}), "int32[] -3");
  EXPECT_THAT(Run({{"x:0"}, {"y"}}, {Floats({}, {3})}), HasSubstr("requires int32"));
}

TEST_F(SessionTest, ChecksFeedsAgainstThePlaceholder) {
  builder.Add({"y", "Neg", {builder.Placeholder("x", DType::kFloat, {Shape{-1, 2}})}, {}, {"x"}});
  const Tensor fed = Floats({1, 2}, {1, 2});
  EXPECT_EQ(Run({{"x"}, {"y"}}, {fed}), "float[1,2] [[-1 -2]]");
  EXPECT_EQ(Show(fed), "float[1,2] [[1 2]]");
  EXPECT_THAT(Run({{"x"}, {"y"}}, {Ints({3}, {1, 2, 3})}),
              HasSubstr("feed 'x' is int32 [3], but the graph requires float [?,2]; in NumPy, use "
                        "array.astype('float32')"));
  EXPECT_THAT(Run({{"x"}, {"y"}}, {Floats({1, 1}, {1})}), HasSubstr("is float [1,1]"));
  EXPECT_THAT(
      Run({{}, {"y"}}),
      HasSubstr(
          "You must feed a value for placeholder tensor 'x' with dtype float and shape [?,2]"));
  EXPECT_THAT(Run({{"x", "x:0"}, {"y"}}), HasSubstr("fed twice"));
}

TEST_F(SessionTest, ReusesNoMemoryThatIsStillNeeded) {
  builder.Add({"a", "Neg", {builder.Const("c", Ints({2}, {1, 2}))}});
  builder.Add({"b", "Square", {builder.Add({"alias", "Identity", {"a"}})}});
  builder.Add({"sum", "AddV2", {"a", "b"}});
  for (int step = 0; step < 2; ++step) EXPECT_EQ(Run({.fetches = {"sum"}}), "int32[2] [0 2]");
  EXPECT_EQ(Run({.fetches = {"sum", "a"}}), "int32[2] [-1 -2]");
}

TEST_F(SessionTest, PlansShareVariablesAndAFetchKeepsItsValue) {
  AddCounter();
  EXPECT_THAT(Run({.fetches = {"v"}}),
              HasSubstr("FAILED_PRECONDITION: Attempting to use uninitialized value v"));
  Run({.targets = {"init"}});
  const auto plan = Must(session().Prepare({.fetches = {"count"}}));
  const Tensor first = Must(plan->Run())[0];
  EXPECT_EQ(Show(Must(plan->Run())[0]), "int32[] 2");
  EXPECT_EQ(Show(first), "int32[] 1");
  EXPECT_EQ(Run({.fetches = {"zero"}}), "int32[] 0");
}

TEST_F(SessionTest, PrintPassesAReferenceOnAsAReference) {
  AddCounter();
  builder.Add({"through", "AssignAdd", {builder.Add({"print", "Print", {"v", "v"}}), "one"}});
  Run({.targets = {"init"}});
  Run({.targets = {"through"}});
  EXPECT_EQ(Run({.fetches = {"v"}}), "int32[] 1");
  EXPECT_THAT(transcript.lines, ElementsAre("print stderr [0]\n"));
}

TEST_F(SessionTest, FirstNCountsAcrossSteps) {
  builder.Add({"p", "Print", {builder.Const("c", Ints({}, {5})), "c"}, {{"first_n", int64_t{2}}}});
  for (int step = 0; step < 4; ++step) EXPECT_EQ(Run({.fetches = {"p"}}), "int32[] 5");
  EXPECT_THAT(transcript.lines, SizeIs(2));
}

TEST_F(SessionTest, AFailedAssertTellsListenersAndStopsTheStep) {
  builder.Add({"check",
               "Assert",
               {builder.Const("no", Tensor::Scalar(false)), builder.Const("x", Ints({1}, {-3}))}});
  Say("after", {"check"});
  EXPECT_EQ(Run({.targets = {"after"}}),
            "INVALID_ARGUMENT: assertion failed: [-3] (at node 'check', op Assert)");
  EXPECT_THAT(transcript.lines, ElementsAre("check failed with 1 tensors: assertion failed: [-3]"));
}

TEST_F(SessionTest, PrintsToFilesOnlyWhereAllowed) {
  const TempDir dir;
  options.writable_directories = {{dir.path()}};
  builder.Const("text", Text("hi"));
  builder.Add({"in", "PrintV2", {"text"}, {{"output_stream", "file://" + dir / "out.txt"}}});
  builder.Add({"out", "PrintV2", {"text"}, {{"output_stream", "file://" + dir / "../out.txt"}}});
  Run({.targets = {"in"}});
  Run({.targets = {"in"}});
  EXPECT_EQ(Must(ReadFile(LocalFileSystem(), dir / "out.txt", 100)), "hi\nhi\n");
  EXPECT_THAT(transcript.lines, SizeIs(2));
  EXPECT_THAT(Run({.targets = {"out"}}), HasSubstr("PERMISSION_DENIED"));
}

TEST_F(SessionTest, ConcurrentStepsLoseNoUpdate) {
  AddCounter();
  Run({.targets = {"init"}});
  const auto plan = Must(session().Prepare({.fetches = {"count"}}));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int step = 0; step < 1000; ++step) Must(plan->Run());
    });
  }
  threads.clear();
  EXPECT_EQ(Run({.fetches = {"v"}}), "int32[] 4000");
}

}  // namespace
}  // namespace graphtap
