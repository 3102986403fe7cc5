// Each test goes just past one of the writer's limits in docs/limits.md.

#include <absl/strings/str_cat.h>

#include "base/units.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

using testing::EndsWith;

class WriterLimitsTest : public WriterFixture {
 protected:
  // Returns what TensorBoard shows, as one text for each step that has any.
  std::vector<std::string> Shown() {
    std::vector<std::string> texts;
    for (const proto::Event& event : Events()) {
      if (event.has_summary()) texts.push_back(event.summary().value(0).tensor().string_val(0));
    }
    return texts;
  }

  static void PrintAndFinish(StepWriter& step, const std::string& text) {
    step.Print("n", "stdout", text, "");
    Must(step.Finish());
  }
};

TEST_F(WriterLimitsTest, AQueueHolds8MiBAndOneMoreOfFailures) {
  const auto run = Open();
  files.SetHook([](MemoryFileSystem::Call& call) {
    return call.name == "write" ? absl::ErrnoToStatus(ENOSPC, "injected") : absl::OkStatus();
  });
  ASSERT_FALSE(run->Append(ScalarEvent(0)).ok());  // The writing thread now holds only this.

  const std::string text(63 * kKiB, 'x');
  const auto count_kept = [&](const auto& add) {
    const uint64_t dropped = run->stats().dropped_records;
    int kept = -1;
    for (; run->stats().dropped_records == dropped; ++kept) add();
    return kept;
  };
  StepWriter step(run.get());
  step.Begin();
  EXPECT_EQ(count_kept([&] { step.Print("n", "stdout", text); }), 129);
  EXPECT_EQ(count_kept([&] { step.Fail(FailureKind::kAssert, "check", text); }), 17);
}

TEST_F(WriterLimitsTest, TensorBoardGetsAMebibyteOfAStepsText) {
  const auto run = Open();
  StepWriter step(run.get());
  for (const size_t bytes : {kMiB, kMiB + 1}) {
    step.Begin();
    PrintAndFinish(step, std::string(bytes, 'x'));
  }
  EXPECT_THAT(Shown(), ElementsAre(EndsWith("x"), EndsWith("graphtap cat shows all of it]")));
  EXPECT_THAT(Read().lines.back(), EndsWith(std::string(kMiB + 1, 'x')));
}

TEST_F(WriterLimitsTest, StepsWaitForASlowOneUpTo8MiB) {
  const auto run = Open();
  StepWriter slow(run.get());
  StepWriter fast(run.get());
  slow.Begin();
  for (int i = 0; i < 8; ++i) {
    EXPECT_THAT(Shown(), IsEmpty());
    fast.Begin();
    PrintAndFinish(fast, std::string(kMiB, 'x'));
  }
  PrintAndFinish(slow, "late");
  EXPECT_THAT(Shown(), SizeIs(8));
  EXPECT_EQ(Read().lines.back(), ". 0 print print/n late");
}

TEST_F(WriterLimitsTest, PastAHundredThousandNodesTheRestShareOneAllowance) {
  options.max_prints_per_second = 1;
  const auto run = Open();
  StepWriter step(run.get());
  step.Begin();
  for (int node = 0; node < 100'003; ++node) step.Print(absl::StrCat(node), "stdout", "");
  EXPECT_EQ(run->stats().dropped_records, 2);
}

}  // namespace
}  // namespace graphtap
