#include "graphtap/writer/retention.h"

#include "graphtap/reader/queries.h"
#include "proto/archive.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

class RetentionTest : public WriterFixture {
 protected:
  Retention& MakeRetention(RetentionOptions rules) {
    rules.files = &files;
    rules.clock = &files.clock;
    options.retention = &retention_.emplace("logs", std::move(rules));
    return *options.retention;
  }

  static void Write(RunWriter& run, int64_t first, int64_t end) {
    for (int64_t step = first; step < end; ++step) Must(run.Append(ScalarEvent(step)));
    Must(run.Flush());
  }

  uint64_t BytesIn(const std::string& directory) {
    uint64_t bytes = 0;
    for (const DirectoryEntry& entry : Must(files.List(directory))) {
      const std::string path = JoinPath(directory, entry.name);
      bytes += entry.is_directory ? BytesIn(path) : files.Stat(path).value_or(FileInfo()).size;
    }
    return bytes;
  }

  // Writes and archives one segment, and returns the archive's path.
  std::string WriteArchive(int64_t steps) {
    options.durability = Durability::kBuffered;
    Write(*Open(), 0, steps);
    const std::string segment = Segments().at(0);
    Must(ArchiveSegment(segment, files));
    return ArchivePathOf(segment).value();
  }

 private:
  std::optional<Retention> retention_;
};

TEST_F(RetentionTest, ArchivesAndThenDeletesByAgeButNeverALiveSegment) {
  Retention& retention =
      MakeRetention({.archive_after = absl::Minutes(10), .max_age = absl::Minutes(30)});
  options.max_segment_bytes = 200;
  const auto run = Open();
  Write(*run, 0, 10);
  const size_t segments = Segments().size();
  retention.Sweep();
  EXPECT_THAT(Segments(), SizeIs(segments));

  files.clock.Advance(absl::Minutes(11));
  retention.Sweep();
  EXPECT_THAT(Segments(), SizeIs(1));
  EXPECT_EQ(Read().steps, Steps(0, 10));

  files.clock.Advance(absl::Minutes(20));
  retention.Sweep();
  EXPECT_EQ(Read().steps, ReadAll(Segments().at(0), In(files)).steps);
}

TEST_F(RetentionTest, TheCapHoldsAtEveryWriteAndAFloodEvictsOnlyItself) {
  constexpr uint64_t kCap = 200'000;
  MakeRetention({.max_bytes = kCap});
  options.durability = Durability::kBuffered;
  const std::string theirs = Scalars(0, 10);
  files.Put("logs/run/events.out.tfevents.1.host", theirs);
  Write(*Must(RunWriter::Open("logs/quiet", options)), 0, 500);
  const auto flood = Open();
  std::atomic<uint64_t> most = 0;
  files.SetHook([&](MemoryFileSystem::Call& call) {
    most = std::max<uint64_t>(most, BytesIn("logs") + call.accepted_bytes);
    return absl::OkStatus();
  });
  Write(*flood, 0, 100'000);
  Must(flood->Close());

  EXPECT_GT(most, kCap * 9 / 10);
  EXPECT_LT(most, kCap * 11 / 10);
  EXPECT_EQ(ReadAll("logs/quiet", In(files)).steps, Steps(0, 500));
  EXPECT_EQ(files.Get("logs/run/events.out.tfevents.1.host"), theirs);
  Must(files.Remove("logs/run/events.out.tfevents.1.host"));
  const std::vector<int64_t> kept = Read().steps;
  EXPECT_EQ(kept, Steps(kept.at(0), 100'000));
}

TEST_F(RetentionTest, RoomIsMadeBeforeAWriterNeedsIt) {
  constexpr uint64_t kCap = 4'000'000;
  options.max_segment_bytes = 100'000;
  const auto deletions = std::make_shared<std::atomic<int>>(0);
  MakeRetention({.max_bytes = kCap, .on_delete = [deletions](auto&&...) { ++*deletions; }})
      .StartSweeping();
  const auto run = Open();
  for (int round = 1; round <= 3; ++round) {
    while (*deletions < round && BytesIn("logs") < kCap * 995 / 1000)
      Must(run->Append(std::string(8000, 'x')));
    WaitUntil([&] { return *deletions >= round; });
  }
  EXPECT_GT(BytesIn("logs"), kCap * 9 / 10);
}

TEST_F(RetentionTest, HistoryIsArchivedOnlyForRoomAndTheNewestHalfStaysPlain) {
  constexpr uint64_t kCap = 200'000;
  Retention& retention = MakeRetention({.max_bytes = kCap, .archive_when_full = true});
  options.max_segment_bytes = 5000;
  options.durability = Durability::kBuffered;
  const auto run = Open();
  const auto count_plain_bytes = [&] {
    uint64_t bytes = 0;
    for (const std::string& segment : Segments()) bytes += files.Get(segment).size();
    return bytes;
  };
  int64_t end = 0;
  const auto write_until = [&](int64_t last) {
    for (; end < last; end += 100) {
      Write(*run, end, end + 100);
      retention.Sweep();
    }
  };
  write_until(4000);
  EXPECT_EQ(ReadAll(Segments().at(0), In(files)).steps.at(0), 0);

  write_until(6000);  // As plain segments, these are a fifth over the cap.
  EXPECT_EQ(Read().steps, Steps(0, 6000));
  write_until(30'000);
  EXPECT_LE(BytesIn("logs"), kCap);
  EXPECT_NEAR(static_cast<double>(count_plain_bytes()), kCap / 2.0, kCap / 8.0);
  EXPECT_GT(Read().steps.size(), 6000);
}

TEST_F(RetentionTest, AnIdleLiveSegmentIsRotatedWhenOthersNeedItsRoom) {
  MakeRetention({.max_bytes = 20'000});
  const auto first = Open();
  Write(*first, 0, 200);
  const auto second = Must(RunWriter::Open("logs/second", options));
  WaitUntil(
      [&] { return Must(ListLog(kRun, In(files))).runs[0].files[0].finalized_bytes.has_value(); });
  EXPECT_GT(files.Get(Segments().at(0)).size(), 20'000 / 4);
}

TEST_F(RetentionTest, OneHugeRecordDoesNotEvictEverything) {
  MakeRetention({.max_bytes = 100'000});
  Write(*Must(RunWriter::Open("logs/quiet", options)), 0, 10);
  EXPECT_THAT(Open()->Append(std::string(200'000, 'x')), FailsWith("over the limit"));
  EXPECT_EQ(ReadAll("logs/quiet", In(files)).steps, Steps(0, 10));
}

TEST_F(RetentionTest, KeepsAFloorOfFreeSpace) {
  options.max_segment_bytes = 10'000;
  options.durability = Durability::kBuffered;
  Write(*Open(), 0, 5000);
  files.capacity = BytesIn("logs") + 1000;
  MakeRetention({.min_free_bytes = 50'000}).Sweep();
  EXPECT_THAT(Must(files.FreeBytes("logs")), AllOf(testing::Ge(50'000), testing::Lt(90'000)));
  EXPECT_EQ(Read().steps.back(), 4999);
}

TEST_F(RetentionTest, StepsContinueAndTheManifestStaysSmallThoughAllIsDeleted) {
  options.max_segment_bytes = 100;
  Write(*Open(), 0, 300);
  files.clock.Advance(absl::Hours(2));
  MakeRetention({.max_age = absl::Hours(1)}).Sweep();
  EXPECT_THAT(Segments(), IsEmpty());
  EXPECT_EQ(Open()->next_step(), 300);
  EXPECT_LT(files.Get("logs/run/graphtap.manifest").size(), 3000);
  EXPECT_EQ(Open()->next_step(), 300);
}

TEST_F(RetentionTest, AFollowerNoticesNothingAtAnyMomentOfArchiving) {
  options.max_segment_bytes = 200;
  Write(*Open(), 0, 10);
  const auto follower = Must(LogReader::Open("logs", In(files, {.follow = true})));
  Batch batch;
  ASSERT_TRUE(follower->Next(batch));
  const std::string cursor = follower->Cursor();
  const std::vector<int64_t> rest = Drain(*follower).steps;
  const auto check = [&](MemoryFileSystem::Call&) {
    files.clock.Advance(absl::Seconds(1));
    const Seen again = Drain(*follower);
    const Seen resumed = ReadAll("logs", In(files, {.cursor = cursor}));
    EXPECT_TRUE(again.steps.empty() && again.notices.empty() && resumed.notices.empty());
    EXPECT_EQ(resumed.steps, rest);
    return absl::OkStatus();
  };
  files.SetHook(check);
  const std::vector<std::string> segments = Segments();
  const std::string bytes = files.Get(segments[0]);
  for (const std::string& segment : segments) Must(ArchiveSegment(segment, files));
  EXPECT_THAT(Segments(), IsEmpty());
  for (const std::string& segment : segments) Must(UnarchiveSegment(segment, files));
  EXPECT_EQ(files.Get(segments[0]), bytes);
}

TEST_F(RetentionTest, AReaderThatIsOvertakenReportsTheGap) {
  options.max_segment_bytes = 400;
  const auto run = Open();
  Write(*run, 0, 2);
  const auto reader = Must(LogReader::Open("logs", In(files)));
  Drain(*reader);
  Write(*run, 2, 20);
  Must(files.Remove(Segments()[0]));
  EXPECT_THAT(ReadAll("logs", In(files, {.cursor = reader->Cursor()})).notices,
              ElementsAre(IsNotice(Notice::Type::kGap)));
}

TEST_F(RetentionTest, TheEndOfAnArchiveIsReadWithoutTheRest) {
  const std::string archive = WriteArchive(200'000);
  files.bytes_read = 0;
  EXPECT_EQ(Must(ReadLast("logs", 1, In(files))).batches.at(0).values.at(0).step, 199'999);
  EXPECT_LT(files.bytes_read, files.Get(archive).size() / 3);
}

TEST_F(RetentionTest, DamageToAnArchiveCostsOneFrameAndIsNotUnarchived) {
  const std::string archive = WriteArchive(80'000);
  const std::string whole = files.Get(archive);
  std::string bytes = whole;
  bytes[bytes.size() / 2] ^= 1;
  files.Set(archive, bytes);
  Seen seen = Read();
  EXPECT_THAT(seen.notices, AllOf(Not(IsEmpty()), Each(IsNotice(Notice::Type::kDamage))));
  constexpr double kRecordBytes = 41;
  EXPECT_NEAR(static_cast<double>(80'000 - seen.steps.size()), (1 << 20) / kRecordBytes, 2);
  EXPECT_EQ(seen.steps.back(), 79'999);
  EXPECT_THAT(UnarchiveSegment(Must(ListLog("logs", In(files))).runs[0].files[0].path, files),
              FailsWith("is damaged"));
  EXPECT_EQ(files.Get(archive), bytes);

  files.Set(archive, whole.substr(0, whole.size() - 5));
  EXPECT_EQ(Read().steps, Steps(0, 80'000));
}

TEST_F(RetentionTest, MakingRoomForAnArchiveDoesNotDeleteItsSegment) {
  Retention& retention = MakeRetention({.max_bytes = 400'000, .archive_when_full = true});
  const auto run = Open();
  constexpr int64_t kSteps = 11'000;  // As plain segments, these would pass the cap.
  for (int64_t step = 0; step < kSteps; step += 200) {
    Write(*run, step, step + 200);
    retention.Sweep();
  }
  EXPECT_EQ(Read().steps, Steps(0, kSteps));
}

TEST_F(RetentionTest, FinishedSegmentsIncludeArchivesButNotTheLiveOneOrOthersFiles) {
  // Three writers make the segments, because the writing thread may finish a full one at any
  // moment.
  Write(*Open(), 0, 1);
  Write(*Open(), 1, 2);
  const auto run = Open();
  Write(*run, 2, 3);
  const std::vector<std::string> segments = Segments();
  Must(ArchiveSegment(segments.at(0), files));
  files.Put("logs/run/events.out.tfevents.1.host", "");
  EXPECT_THAT(Must(ListFinishedSegments(kRun, files)), ElementsAre(segments.at(0), segments.at(1)));
  Must(run->Close());
  EXPECT_EQ(Must(ListFinishedSegments(kRun, files)), segments);
  EXPECT_THAT(ListFinishedSegments("logs/none", files), FailsWith("NOT_FOUND"));
}

TEST_F(RetentionTest, TheRunsOfALogdirAreItselfAndTheDirectoriesDirectlyInIt) {
  files.Put("logs/a/deeper/file", "");
  files.Put("logs/b/file", "");
  files.Put("logs/file", "");
  EXPECT_THAT(ListRunDirectories("logs", files), ElementsAre("logs", "logs/a", "logs/b"));
}

TEST_F(RetentionTest, AnArchiveOfANewerFormatIsReportedAsSuch) {
  const std::string archive = WriteArchive(1);
  std::string bytes = files.Get(archive);
  bytes[8] = 7;
  files.Set(archive, bytes);
  EXPECT_THAT(Read().notices, ElementsAre(Field(&Notice::message, HasSubstr("format version 7"))));
}

}  // namespace
}  // namespace graphtap
