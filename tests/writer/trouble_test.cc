// The writer with a disk that is full, stalled or slow, and with a graph that prints too much.

#include <sys/mman.h>

#include <thread>

#include "graphtap/base/mutex.h"
#include "graphtap/writer/uploader.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

using Call = MemoryFileSystem::Call;

class TroubleTest : public WriterFixture {
 protected:
  TroubleTest() {
    options.on_health_change = [this](const absl::Status& health) {
      const MutexLock lock(mutex_);
      reports_.push_back(health.ToString());
    };
  }

  // Calls of that name wait until `is_troubled` is false.
  void Stall(absl::string_view name) {
    files.SetHook([this, name](Call& call) {
      if (call.name != name) return absl::OkStatus();
      ++stalled_calls;
      WaitUntil([&] { return !is_troubled; });
      return absl::OkStatus();
    });
  }

  // Calls of that name fail as on a full disk, until `is_troubled` is false.
  void Fail(absl::string_view name) {
    files.SetHook([this, name](Call& call) {
      return is_troubled && call.name == name ? absl::ErrnoToStatus(ENOSPC, "injected")
                                              : absl::OkStatus();
    });
  }

  std::vector<std::string> HealthReports() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    return reports_;
  }

  // Prints until well past a full queue, fails an assertion, and lets the disk recover.
  void FloodAndRecover(RunWriter& run) {
    constexpr int kPrints = 1000;
    StepWriter step(&run);
    for (int i = 0; i < kPrints; ++i) {
      step.Begin();
      step.Print("n", "stdout", "hello");
      EXPECT_FALSE(step.Finish().ok());
    }
    step.Begin();
    step.Fail(FailureKind::kAssert, "check", "kept");
    step.Finish().IgnoreError();
    EXPECT_THAT(HealthReports(), Contains(HasSubstr("dropping records")));
    is_troubled = false;
    WaitUntil([&] {
      return !Read().lines.empty() && Read().lines.back().find("dropped") != std::string::npos;
    });

    const Seen seen = Read();
    const uint64_t dropped = run.stats().dropped_records;
    EXPECT_GT(dropped, 0);
    EXPECT_THAT(seen.lines, SizeIs(kPrints - dropped + 2));
    EXPECT_THAT(seen.lines, Contains(". 1000 assert assert/check kept"));
    EXPECT_THAT(seen.lines.back(),
                HasSubstr(absl::StrCat("dropped ", dropped,
                                       " record(s) from 2027-01-15T08:00:00.000Z to ")));
    EXPECT_EQ(HealthReports().back(), "OK");
    EXPECT_THAT(run.Flush(), FailsWith(absl::StrCat("dropped ", dropped, " record(s)")));
    EXPECT_TRUE(run.Append(ScalarEvent(1)).ok());
  }

  std::atomic<bool> is_troubled = true;
  std::atomic<int> stalled_calls = 0;

 private:
  Mutex mutex_;
  std::vector<std::string> reports_ ABSL_GUARDED_BY(mutex_);
};

TEST_F(TroubleTest, OnAFullDiskItDropsCountsAndKeepsAsserts) {
  options.queue_bytes = 4096;
  const auto run = Open();
  Fail("write");
  FloodAndRecover(*run);
  EXPECT_THAT(Segments(), SizeIs(1));
}

TEST_F(TroubleTest, OnAStalledDiskItDropsCountsAndKeepsAsserts) {
  options.queue_bytes = 4096;
  options.write_timeout = absl::Milliseconds(500);
  const auto run = Open();
  Stall("write");
  FloodAndRecover(*run);
  EXPECT_EQ(run->stats().lapses, 1001);
}

TEST_F(TroubleTest, CloseSaysWhatCouldNotBeWritten) {
  Fail("write");
  const auto run = Open();
  EXPECT_THAT(run->Append(ScalarEvent(0)), FailsWith("No space left"));
  EXPECT_THAT(run->Close(), FailsWith("DATA_LOSS: dropped 1 record(s)"));
}

TEST_F(TroubleTest, CloseCountsWhatAReaderWouldHaveSeenAndNoMirror) {
  options.max_prints_per_second = 2;
  Fail("write");
  const auto run = Open();
  StepWriter step(run.get());
  for (int i = 0; i < 5; ++i) {
    step.Begin();
    step.Print("n", "stdout", "hello");
    step.Finish().IgnoreError();
  }
  EXPECT_THAT(run->Close(), FailsWith("dropped 5 record(s)"));
  EXPECT_EQ(run->stats().dropped_records, 5);
}

TEST_F(TroubleTest, ARunWithNoRoomForItsLockContinuesItsSteps) {
  Must(Open()->Append(ScalarEvent(6)));
  Fail("open");
  const auto run = Open();
  EXPECT_EQ(run->next_step(), 7);
  EXPECT_THAT(run->Append(ScalarEvent(7)), FailsWith("No space left"));
  is_troubled = false;
  WaitUntil([&] { return run->Flush().ok(); });
  EXPECT_EQ(Read().steps, Steps(6, 8));
  EXPECT_THAT(Segments(), ElementsAre(HasSubstr(".0000000001."), HasSubstr(".0000000002.")));

  is_troubled = true;
  EXPECT_THAT(RunWriter::Open(kRun, options), FailsWith("is being written by"));
}

TEST_F(TroubleTest, ARunThatIsDeletedOnAFullDiskIsLockedAgain) {
  const auto run = Open();
  Fail("open");
  files.RemoveTree(kRun);
  files.clock.Advance(absl::Seconds(2));
  EXPECT_THAT(run->Append(ScalarEvent(0)), FailsWith("No space left"));
  is_troubled = false;
  WaitUntil([&] { return run->Flush().ok(); });
  EXPECT_THAT(RunWriter::CheckUnlocked(kRun, files), FailsWith("is being written by"));
}

TEST_F(TroubleTest, SegmentsThatAFullDiskKeptOutOfTheManifestAreUploaded) {
  MemoryFileSystem store;
  Must(store.CreateDirectories("bucket/run"));
  Uploader uploader("logs", {.destination = "bucket", .store = &store, .files = &files});
  options.max_segment_bytes = 1;
  const auto run = Open();
  Must(run->Append(ScalarEvent(0)));
  Must(uploader.Upload());
  files.SetHook([](Call& call) {
    return call.path.ends_with("manifest") ? absl::ErrnoToStatus(ENOSPC, "injected")
                                           : absl::OkStatus();
  });
  Must(run->Append(ScalarEvent(1)));
  Must(uploader.Upload());
  EXPECT_EQ(ReadAll("bucket/run", In(store)).steps, Steps(0, 1));
  Must(uploader.Upload());
  Must(run->Close());
  Must(uploader.Upload());
  EXPECT_EQ(ReadAll("bucket/run", In(store)).steps, Steps(0, 2));
}

TEST_F(TroubleTest, AFailedSyncFailsItsCallerAndStartsANewSegment) {
  options.durability = Durability::kSynced;
  const auto run = Open();
  Fail("sync");
  EXPECT_THAT(run->Append(ScalarEvent(0)), FailsWith("injected"));
  is_troubled = false;
  Must(run->Append(ScalarEvent(1)));
  EXPECT_THAT(Segments(), SizeIs(2));
}

TEST_F(TroubleTest, AStalledSyncFailsItsCaller) {
  options.durability = Durability::kSynced;
  options.write_timeout = absl::Milliseconds(1);
  const auto run = Open();
  Stall("sync");
  EXPECT_THAT(run->Append(ScalarEvent(0)), FailsWith("write_timeout"));
  is_troubled = false;
}

TEST_F(TroubleTest, ConcurrentCallersShareASync) {
  constexpr int kThreads = 16;
  options.durability = Durability::kSynced;
  const auto run = Open();
  Must(run->Append(ScalarEvent(0)));
  std::atomic<int> syncs = 0;
  files.SetHook([&](Call& call) {
    if (call.name != "sync") return absl::OkStatus();
    ++syncs;
    WaitUntil([&] { return run->stats().values == 1 + kThreads; });  // All the callers have come.
    return absl::OkStatus();
  });
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] { Must(run->Append(ScalarEvent(1))); });
  threads.clear();
  Must(run->Close());
  EXPECT_LE(syncs, 2);
}

TEST_F(TroubleTest, AFailedAssertionStartsASyncThatNoStepWaitsFor) {
  const auto run = Open();
  Stall("sync");
  StepWriter step(run.get());
  step.Begin();
  step.Fail(FailureKind::kAssert, "check", "no");
  Must(step.Finish());
  WaitUntil([&] { return stalled_calls > 0; });
  Must(run->Append(ScalarEvent(1)));
  is_troubled = false;
  Must(run->Close());

  for (int seed = 0; seed < 10; ++seed) {
    MemoryFileSystem after;
    files.CutPower(after, seed);
    EXPECT_THAT(ReadAll(kRun, In(after)).lines, Contains(". 0 assert assert/check no"));
  }
}

TEST_F(TroubleTest, AFloodingNodeIsLimitedAndCounted) {
  options.max_prints_per_second = 3;
  const auto run = Open();
  StepWriter step(run.get());
  for (int second = 0; second < 2; ++second) {
    step.Begin();
    for (int i = 0; i < 10; ++i) step.Print("loud", "stdout", "x");
    step.Print("quiet", "stdout", "x");
    if (second == 0) files.clock.Advance(absl::Seconds(1));
    Must(step.Finish());
  }
  Must(run->Close());
  const std::vector<std::string> lines = Read().lines;
  EXPECT_THAT(lines, Contains(HasSubstr("print/loud")).Times(6));
  EXPECT_THAT(lines, Contains(HasSubstr("print/quiet")).Times(2));
  EXPECT_THAT(lines, Contains(HasSubstr("dropped 7 record(s)")).Times(2));
  EXPECT_THAT(HealthReports(), ElementsAre(HasSubstr("node 'loud' is over max_prints_per_second")));
  EXPECT_EQ(run->stats().dropped_records, 14);
}

TEST_F(TroubleTest, AFloodIsCountedWithNoLaterStep) {
  options.max_prints_per_second = 3;
  const auto run = Open();
  StepWriter step(run.get());
  step.Begin();
  for (int i = 0; i < 10; ++i) step.Print("loud", "stdout", "x");
  files.clock.Advance(absl::Seconds(1));
  WaitUntil([&] { return Read().lines.size() == 4; });
  EXPECT_THAT(Read().lines.back(), HasSubstr("dropped 7 record(s)"));
}

TEST_F(TroubleTest, TheNextWriterRecordsWhatTheLastOneLeftUnwritten) {
  std::atomic<uint64_t> unwritten = 0;
  UnwrittenRecords last;
  options.queue_bytes = 4096;
  options.on_unwritten = [&](const UnwrittenRecords& records) {
    last = records;
    unwritten = records.count;
  };
  auto run = Open();
  Must(run->Append(ScalarEvent(0)));
  EXPECT_EQ(unwritten, 0);
  Fail("write");
  {
    StepWriter step(run.get());
    for (uint64_t count = 1; count <= 200; ++count) {
      step.Begin();
      step.Print("n", "stdout", "hello");
      step.Finish().IgnoreError();
      ASSERT_EQ(unwritten, count);  // Queued or dropped, it is counted before its caller goes on.
    }
  }
  run.reset();
  EXPECT_EQ(unwritten, 200);

  is_troubled = false;
  options.earlier_loss = last;
  run = Open();
  WaitUntil([&] { return unwritten == 0; });
  const Seen seen = Read();
  EXPECT_THAT(seen.lines, ElementsAre(HasSubstr("scalar"), HasSubstr("dropped 200 record(s)")));
  EXPECT_GT(seen.sequences.back(), 200);
}

TEST_F(TroubleTest, ARecordTooLargeForTheReaderIsRefused) {
  constexpr size_t kBytes = kMaxRecordBytes + 1;
  void* const untouched = mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(untouched, MAP_FAILED);
  EXPECT_THAT(Open()->Append({static_cast<const char*>(untouched), kBytes}),
              FailsWith("over the limit of 1 GiB"));
  munmap(untouched, kBytes);
}

}  // namespace
}  // namespace graphtap
