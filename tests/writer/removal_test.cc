// Another program deletes, moves, replaces or cuts the files of a run that is being written.

#include "proto/frame.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

class RemovalTest : public WriterFixture {
 protected:
  RemovalTest() : run(Open()) {
    Write(0, 3);
    live = Segments().at(0);
  }

  void Write(int64_t first, int64_t end) {
    for (int64_t step = first; step < end; ++step) Must(run->Append(ScalarEvent(step)));
  }

  std::vector<int64_t> ScalarSteps(const std::string& path = kRun) {
    return ReadAll(path, In(files, {.filter = {.kinds = {Kind::kScalar}}})).steps;
  }

  std::vector<std::string> Notes() {
    Must(run->Flush());
    return ReadAll(kRun, In(files, {.filter = {.tags = {"segment_removed"}}})).lines;
  }

  const std::unique_ptr<RunWriter> run;
  std::string live;
};

TEST_F(RemovalTest, ADeletedRunIsMadeAndLockedAgainAndRecordsWhatWasLost) {
  files.RemoveTree("logs");
  Write(3, 5);
  EXPECT_EQ(ScalarSteps(), Steps(3, 5));
  EXPECT_THAT(Notes(), ElementsAre(HasSubstr(".0000000001.graphtap, which had steps 0 to 2 in ")));
  EXPECT_THAT(RunWriter::CheckUnlocked(kRun, files), FailsWith("being written"));
}

TEST_F(RemovalTest, AnotherWritersLockIsNotTakenForOurOwn) {
  // Otherwise the other's new segment would have our header, and pass for a copy of ours.
  files.clock.Advance(absl::Milliseconds(1));
  files.RemoveTree("logs");
  const std::unique_ptr<RunWriter> other = Open();
  Must(other->Append(ScalarEvent(100)));
  run->Append(ScalarEvent(3)).IgnoreError();
  WaitUntil([&] { return !run->stats().health.ok(); });
  EXPECT_THAT(run->stats().health, FailsWith("being written"));
  EXPECT_THAT(ScalarSteps(), ElementsAre(100));
}

TEST_F(RemovalTest, AnOlderCopyCutAtAnyByteGetsWhatItLacks) {
  int64_t end = 3;
  for (const size_t lack : {0, 1, 17, 41, 60}) {
    live = Segments().back();
    const std::string bytes = files.Get(live);
    files.Put(live, bytes.substr(0, bytes.size() - lack));
    Write(end, end + 3);
    end += 3;
    ASSERT_EQ(ScalarSteps(), Steps(0, end)) << "with " << lack << " bytes missing";
  }
  EXPECT_THAT(Notes(), IsEmpty());
  Must(run->Close());
  EXPECT_THAT(Read().notices, IsEmpty());
}

TEST_F(RemovalTest, AnIdleWriterCompletesAnOlderCopyToo) {
  files.Put(live, files.Get(live).substr(0, 50));
  WaitUntil([&] { return ScalarSteps() == Steps(0, 3); });
}

TEST_F(RemovalTest, AfterLogrotateNoRecordIsInTwoFiles) {
  Must(files.Rename(live, live + ".1"));
  files.Put(live, "");
  Write(3, 5);
  EXPECT_EQ(ScalarSteps(live + ".1"), Steps(0, 3));
  EXPECT_EQ(ScalarSteps(), Steps(0, 5));
}

TEST_F(RemovalTest, NothingFollowsARecordThatWasCutOrAnothersBytes) {
  const std::string cut = files.Get(live).substr(0, files.Get(live).size() - 9);
  files.Set(live, cut);
  Write(3, 5);
  EXPECT_EQ(files.Get(live), cut);
  EXPECT_THAT(ScalarSteps(), ElementsAre(0, 1, 3, 4));
  EXPECT_THAT(Notes(), SizeIs(1));

  files.Append(Segments().back(), "\xff");
  Write(5, 6);
  EXPECT_THAT(ScalarSteps(), ElementsAre(0, 1, 3, 4, 5));
}

TEST_F(RemovalTest, ARecordThatIsWrittenJustAsItsFileGoesIsWrittenAgain) {
  std::atomic<bool> is_gone = false;
  files.SetHook([&](MemoryFileSystem::Call& call) {
    if (call.name == "write" && !is_gone.exchange(true)) Must(files.Remove(live));
    return absl::OkStatus();
  });
  Write(3, 4);
  EXPECT_EQ(ScalarSteps(), Steps(3, 4));
  Must(run->Close());
}

TEST_F(RemovalTest, ARecordThatACopyHasCaughtIsNotWrittenAgain) {
  std::atomic<bool> is_copied = false;
  files.SetHook([&](MemoryFileSystem::Call& call) {
    if (call.name == "write" && !is_copied.exchange(true))
      files.Put(live, files.Get(live) + Frame(ScalarEvent(3)));
    return absl::OkStatus();
  });
  Write(3, 5);
  EXPECT_EQ(ScalarSteps(), Steps(0, 5));
  EXPECT_THAT(Notes(), IsEmpty());
  Must(run->Close());
}

TEST_F(RemovalTest, ALockThatWasReplacedIsTakenAgain) {
  files.Put("logs/run/graphtap.lock", "");
  files.clock.Advance(absl::Seconds(2));
  Write(3, 4);
  EXPECT_THAT(RunWriter::CheckUnlocked(kRun, files), FailsWith("being written"));
  EXPECT_EQ(ScalarSteps(), Steps(0, 4));
}

}  // namespace
}  // namespace graphtap
