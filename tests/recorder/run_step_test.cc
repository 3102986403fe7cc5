#include "recorder/run_step.h"

#include <cmath>

#include "tests/support/doubler.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

class RunStepTest : public testing::Test {
 protected:
  Model Load(float x, const std::vector<std::string>& init = {}) {
    Must(WriteFile(LocalFileSystem(), dir / "m.pbtxt", kDoublerGraph));
    return Must(Model::Load({.path = dir / "m.pbtxt",
                             .feeds = {{"x", "", Tensor::Of<float>({1}, {x})}},
                             .fetches = {"y"},
                             .init = init}));
  }

  StepOutcome Run(StepArguments step) {
    step.feeds = step.model.feeds();
    StepOutcome outcome = RunStep(step, &recorder);
    Must(recorder.writer().Finish());
    return outcome;
  }

  std::vector<std::string> Lines() const { return ReadAll(dir / "run").lines; }

  const TempDir dir;
  const std::unique_ptr<RunWriter> run =
      Must(RunWriter::Open(dir / "run", {.write_timeout = absl::Minutes(1)}));
  StepRecorder recorder{run.get()};
};

TEST_F(RunStepTest, OnlyTheFirstStepRunsTheInitNodes) {
  Model model = Load(3, {"print"});
  EXPECT_EQ(Run({.model = model}).number, 0);
  const StepOutcome second = Run({.model = model});
  EXPECT_EQ(second.number, 1);
  EXPECT_EQ(Must(second.fetched)[0].values<float>()[0], 6);
  EXPECT_THAT(Lines(),
              ElementsAre(HasSubstr("0 print"), HasSubstr("0 print"), HasSubstr("1 print")));
}

TEST_F(RunStepTest, AStepWhoseInitFailsSaysSoAndRunsNothingMore) {
  Model model = Load(NAN, {"check"});
  const StepOutcome outcome = Run({.model = model});
  EXPECT_TRUE(outcome.has_init_failed);
  EXPECT_THAT(outcome.fetched, FailsWith("NaN"));
  EXPECT_THAT(Lines(), ElementsAre(HasSubstr("[nan]"), HasSubstr("had NaN")));
}

TEST_F(RunStepTest, ATentativeStepIsRecordedOnlyIfItIsAccepted) {
  Model model = Load(3);
  EXPECT_THAT(Run({.model = model, .accept = [](auto) { return false; }}).fetched,
              FailsWith("ABORTED"));
  EXPECT_THAT(Lines(), IsEmpty());
  Must(Run({.model = model, .accept = [](auto) { return true; }}).fetched);
  EXPECT_THAT(Lines(), ElementsAre(HasSubstr("[3]")));
}

}  // namespace
}  // namespace graphtap
