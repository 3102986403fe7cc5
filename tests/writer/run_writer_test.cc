#include <thread>

#include "proto/frame.h"
#include "proto/manifest.h"
#include "tests/writer/writer_fixture.h"
#include "writer/step_order.h"

namespace graphtap {
namespace {

using RunWriterTest = WriterFixture;

TEST_F(RunWriterTest, AnAcknowledgedRecordIsInTheFile) {
  const auto run = Open();
  for (int step = 0; step < 20; ++step) {
    Must(run->Append(ScalarEvent(step)));
    ASSERT_EQ(Read().steps, Steps(0, step + 1));
  }
}

TEST_F(RunWriterTest, OneAcknowledgementServesManyStepsAndABatchsPrintBelongsToEachRequest) {
  const auto run = Open();
  StepWriter step(run.get());
  const std::array<absl::string_view, 2> batch = {"a", "b"};
  step.Begin(batch);
  step.Print("say", "stdout", "shared");
  step.Request("a", "", "");
  step.Request("b", "too late", "");
  Receipt receipt = step.End();
  Must(run->Note("remark", "about b", "b"));
  step.Begin();
  step.Print("say", "stdout", "for nobody");
  receipt.Merge(step.End());
  Must(run->Acknowledge(receipt));

  EXPECT_THAT(Read().sequences, ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(ReadAll(kRun, In(files, {.filter = {.requests = {"b"}}})).lines,
              ElementsAre(". 0 print print/say shared", ". 0 request request too late",
                          ". 0 other remark about b"));
}

TEST_F(RunWriterTest, BufferedRecordsShareWritesAndArriveWithoutAFlush) {
  options.durability = Durability::kBuffered;
  const auto run = Open();
  std::atomic<int> writes = 0;
  files.SetHook([&](MemoryFileSystem::Call& call) {
    writes += call.name == "write" ? 1 : 0;
    return absl::OkStatus();
  });
  for (int step = 0; step < 10'000; ++step) Must(run->Append(ScalarEvent(step)));
  WaitUntil([&] { return Read().steps.size() == 10'000; });
  EXPECT_LT(writes, 1000);
}

TEST_F(RunWriterTest, RotatesBySizeAndListsFinalSizes) {
  options.max_segment_bytes = 300;
  options.durability = Durability::kBuffered;
  const auto run = Open();
  for (int step = 0; step < 100; ++step) Must(run->Append(ScalarEvent(step)));
  Must(run->Close());

  EXPECT_EQ(Read().steps, Steps(0, 100));
  const Manifest manifest =
      Must(ReadManifest(*Must(files.OpenForReading("logs/run/graphtap.manifest")))).segments;
  ASSERT_EQ(manifest.size(), Segments().size());
  int64_t next_step = 0;
  for (const auto& [name, segment] : manifest) {
    EXPECT_EQ(segment.bytes(), files.Get(JoinPath(kRun, name)).size());
    EXPECT_LE(segment.bytes(), 300);
    EXPECT_EQ(segment.range().min_step(), next_step);
    next_step = segment.range().max_step() + 1;
    EXPECT_EQ(segment.records(), 1 + next_step - segment.range().min_step());
  }
  EXPECT_EQ(std::ranges::count(Events(), "brain.Event:2", &proto::Event::file_version),
            manifest.size());
}

TEST_F(RunWriterTest, ARecordLargerThanASegmentGetsItsOwn) {
  options.max_segment_bytes = 200;
  options.queue_bytes = 100;
  const auto run = Open();
  for (int step = 0; step < 2; ++step)
    Must(run->Write(step, Summary().Text("t", std::string(1000, 'x'))));
  EXPECT_THAT(Segments(), SizeIs(2));
  EXPECT_EQ(Read().steps, Steps(0, 2));
}

TEST_F(RunWriterTest, RotatesByAgeInOrderThoughTheClockJumpsBack) {
  const auto run = Open();
  for (int step = 0; step < 3; ++step) {
    Must(run->Append(ScalarEvent(step)));
    files.clock.Advance(absl::Minutes(61));
    files.clock.Jump(-absl::Hours(48));
  }
  EXPECT_THAT(Segments(), SizeIs(3));
  EXPECT_EQ(Read().steps, Steps(0, 3));
}

TEST_F(RunWriterTest, ASecondWriterIsToldTheHolderAndTouchesNothing) {
  const auto run = Open();
  const std::string holder = absl::StrCat("(pid ", getpid(), " on ");
  EXPECT_THAT(RunWriter::Open(kRun, options), FailsWith(holder));
  EXPECT_THAT(RunWriter::CheckUnlocked(kRun, files), FailsWith(holder));
  EXPECT_THAT(Segments(), SizeIs(1));
  Must(run->Close());
  EXPECT_TRUE(RunWriter::CheckUnlocked(kRun, files).ok());
  EXPECT_THAT(run->Append("late"), FailsWith("closed"));
}

TEST_F(RunWriterTest, AfterACrashItLeavesTheTornSegmentAndContinuesTheNumbers) {
  const auto say = [&](const char* text) {
    const auto run = Open();
    StepWriter step(run.get());
    step.Begin();
    step.Print("n", "stdout", text);
    Must(step.Finish());
  };
  say("a");
  say("b");
  const std::string torn = Segments().back();
  files.Append(torn, Frame("never finished").substr(0, 20));
  const std::string before = files.Get(torn);
  files.Set("logs/run/graphtap.manifest", "rubbish");
  say("c");

  const Seen seen = Read();
  EXPECT_THAT(seen.lines,
              ElementsAre(". 0 print print/n a", ". 1 print print/n b", ". 2 print print/n c"));
  EXPECT_THAT(seen.sequences, ElementsAre(1, 2, 3));
  EXPECT_THAT(seen.notices, IsEmpty());
  EXPECT_EQ(files.Get(torn), before);
}

TEST_F(RunWriterTest, SilentStepsKeepTheirNumbersAcrossARestart) {
  {
    const auto run = Open();
    StepWriter step(run.get());
    for (int i = 0; i < 5; ++i) step.Begin();
  }
  EXPECT_EQ(Open()->next_step(), 5);
}

TEST_F(RunWriterTest, APrintReachesTheFileWhileItsStepHangs) {
  const auto run = Open();
  StepWriter step(run.get());
  step.Begin();
  for (size_t count = 1; count <= 3; ++count) {
    step.Print("n", "stderr", "still here");
    WaitUntil([&] { return Read().lines.size() == count; });
  }
}

TEST_F(RunWriterTest, TensorBoardGetsOneVerbatimTextForATagAndStep) {
  const auto run = Open();
  StepWriter step(run.get());
  step.Begin();
  step.Print("n", "stdout", "# a", " ");
  step.Print("n", "stdout", "*b*\rc\xff");
  step.Fail(FailureKind::kAssert, "check", "no");
  Must(step.Finish());

  const proto::Summary summary = Events().back().summary();
  ASSERT_EQ(summary.value_size(), 2);
  EXPECT_EQ(summary.value(0).tag(), "print/n");
  EXPECT_EQ(summary.value(0).metadata().plugin_data().plugin_name(), "text");
  EXPECT_EQ(summary.value(0).tensor().string_val(0), "    # a *b*\r    c\uFFFD");
  EXPECT_EQ(summary.value(1).tag(), "assert/check");
  EXPECT_THAT(Read().lines, ElementsAre(". 0 print print/n # a", ". 0 print print/n *b*\rc\xff",
                                        ". 0 assert assert/check no"));
}

TEST_F(RunWriterTest, ValuesAreWrittenAtOnceAndShownToTensorBoardInStepOrder) {
  const auto run = Open();
  StepWriter slow(run.get());
  StepWriter fast(run.get());
  const auto finish = [](StepWriter& step) {
    step.summary().Scalar("x", 1);
    Must(step.Finish());
  };
  const auto shown = [&] {
    std::vector<int64_t> steps;
    for (const proto::Event& event : Events()) {
      if (event.has_summary()) steps.push_back(event.step());
    }
    return steps;
  };
  slow.Begin();
  fast.Begin();
  finish(fast);
  EXPECT_THAT(Read().steps, ElementsAre(1));
  finish(slow);
  EXPECT_THAT(Read().steps, ElementsAre(1, 0));
  EXPECT_THAT(shown(), ElementsAre(0, 1));

  slow.Begin();
  for (size_t i = 0; i <= StepOrder::kMaxWaitingSteps; ++i) {
    fast.Begin();
    finish(fast);
  }
  finish(slow);
  EXPECT_THAT(Read().steps, SizeIs(StepOrder::kMaxWaitingSteps + 4));
  EXPECT_THAT(shown(), AllOf(SizeIs(StepOrder::kMaxWaitingSteps + 3), Not(Contains(2))));
}

TEST_F(RunWriterTest, AGraphsOwnStepsAreKeptAndDoNotMoveTheRuns) {
  {
    const auto run = Open();
    StepWriter step(run.get());
    const absl::string_view id = "a";
    step.Begin({&id, 1});
    step.SummaryAt(1000, Summary().Scalar("loss", 0.5));
    step.SummaryAt(-7, Summary().Scalar("loss", 0.25).Scalar("rate", 2));
    step.summary().Scalar("fetched", 1);
    Must(step.Finish());
    EXPECT_EQ(run->stats().values, 4);
  }
  EXPECT_THAT(Read().lines, ElementsAre(". 1000 scalar loss 0.5", ". -7 scalar loss 0.25",
                                        ". -7 scalar rate 2", ". 0 scalar fetched 1"));
  EXPECT_THAT(ReadAll(kRun, In(files, {.filter = {.min_step = 1000}})).steps, ElementsAre(1000));
  EXPECT_EQ(Events().at(1).step(), 1000);
  EXPECT_EQ(Open()->next_step(), 1);
  Must(files.Remove("logs/run/graphtap.manifest"));
  EXPECT_EQ(Open()->next_step(), 1);
}

TEST_F(RunWriterTest, ManyThreadsLoseAndMixNothing) {
  options.max_segment_bytes = 10'000;
  const auto run = Open();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      StepWriter step(run.get());
      for (int i = 0; i < 250; ++i) {
        step.Print("n", "stdout", absl::StrCat(step.Begin()));
        Must(step.Finish());
      }
    });
  }
  threads.clear();
  Seen seen = Read();
  EXPECT_THAT(seen.sequences, ElementsAreArray(Steps(1, 1001)));
  std::ranges::sort(seen.steps);
  EXPECT_EQ(seen.steps, Steps(0, 1000));
}

TEST(SummaryTest, AHistogramCountsEveryFiniteValue) {
  proto::Summary summary;
  ASSERT_TRUE(summary.ParseFromString(
      Summary().Histogram("h", std::array{0.0, 0.5, 30.0, double{NAN}}).serialized()));
  const proto::HistogramProto& histogram = summary.value(0).histo();
  EXPECT_EQ(histogram.num(), 3);
  EXPECT_EQ(histogram.sum(), 30.5);
  EXPECT_EQ(histogram.bucket(0), 2);
  EXPECT_EQ(histogram.bucket(29), 1);
  EXPECT_EQ(histogram.bucket_limit(29), 30);
}

TEST(SummaryTest, MergesOnlyRealSummaries) {
  Summary summary;
  EXPECT_FALSE(summary.Merge("hello"));
  EXPECT_FALSE(summary.Merge(""));
  EXPECT_TRUE(summary.Merge(Summary().Scalar("x", 1).serialized()));
}

}  // namespace
}  // namespace graphtap
