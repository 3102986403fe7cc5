// What a follower makes of each way in which files change. It polls here, on a fake clock.

#include <malloc.h>

#include <source_location>

#include "proto/frame.h"
#include "proto/manifest.h"
#include "proto/segment_name.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

using Type = Notice::Type;

constexpr const char* kA = "logs/run/a.tfevents";
constexpr const char* kB = "logs/run/b.tfevents";

std::string Segment(int64_t index) { return "logs/run/" + SegmentName{1, index}.ToString(); }

class FollowerTest : public testing::Test {
 protected:
  void Restart(std::string cursor = "") {
    reader =
        Must(LogReader::Open("logs", In(files, {.follow = true, .cursor = std::move(cursor)})));
  }

  Seen Poll(absl::Duration after = absl::Milliseconds(500)) {
    if (reader == nullptr) Restart();
    files.clock.Advance(after);
    return Drain(*reader);
  }

  // Expects exactly these steps and notices from the next poll.
  void Expect(const std::vector<int64_t>& steps, const std::vector<Type>& types = {},
              std::source_location where = std::source_location::current()) {
    const Seen seen = Poll();
    std::vector<Type> seen_types(seen.notices.size());
    std::ranges::transform(seen.notices, seen_types.begin(), &Notice::type);
    EXPECT_EQ(seen.steps, steps) << "at line " << where.line();
    EXPECT_EQ(seen_types, types) << "at line " << where.line();
  }

  MemoryFileSystem files;
  std::unique_ptr<LogReader> reader;
};

TEST_F(FollowerTest, ResumesAfterACutAtAnyByte) {
  const std::string whole = Scalars(0, 3);
  files.Put(kA, "");
  std::vector<int64_t> steps;
  for (const char byte : whole) {
    files.Append(kA, {&byte, 1});
    const Seen seen = Poll(absl::Seconds(5));
    EXPECT_THAT(seen.notices, IsEmpty());
    EXPECT_THAT(Poll(absl::Seconds(5)).notices, IsEmpty());
    steps.insert(steps.end(), seen.steps.begin(), seen.steps.end());
  }
  EXPECT_EQ(steps, Steps(0, 3));
}

TEST_F(FollowerTest, FindsNewRunsAndAPathThatDidNotExist) {
  Expect({});
  files.Put(kA, Scalars(0, 1));
  Expect({0});
  files.Put("logs/new/deep/a.tfevents", Scalars(7, 8));
  EXPECT_THAT(Poll().lines, ElementsAre("new/deep 7 scalar x 7"));
}

TEST_F(FollowerTest, ReadsSeveralWritersAndReportsAFinalizedFileOnce) {
  files.Put(kA, Scalars(0, 1));
  files.Put(kB, Scalars(10, 11));
  Expect({0, 10});
  files.Append(kA, Scalars(1, 2));
  files.Append(kB, Scalars(11, 12));
  Expect({1, 11}, {Type::kChanged});
  files.Append(kA, Scalars(2, 3));
  Expect({2});
}

TEST_F(FollowerTest, TakesASegmentsFinalSizeFromTheManifest) {
  proto::FinishedSegment segment;
  segment.set_name(SegmentName{1, 1}.ToString());
  segment.set_bytes(Scalars(0, 1).size());
  files.Put("logs/run/graphtap.manifest", EncodeManifest({{segment.name(), segment}}));
  files.Put(Segment(1), Scalars(0, 2));
  Expect({0, 1}, {Type::kChanged});
}

TEST_F(FollowerTest, ALongerCopyRenamedOverAFileRepeatsNothing) {
  files.Put(kA, Scalars(0, 3));
  Expect({0, 1, 2});
  files.Put("logs/run/.a.tfevents.Xy12Ab", Scalars(0, 5));
  Expect({});
  Must(files.Rename("logs/run/.a.tfevents.Xy12Ab", kA));
  Expect({3, 4});
  for (const char* const suffix : {".6eF5b5da", ".partial", ".k3j2h1g0.partial", "_.gstmp"}) {
    files.Put(kA + std::string(suffix), Scalars(0, 5));
    Expect({});
  }
}

TEST_F(FollowerTest, ARenamedFileRepeatsNothing) {
  files.Put("logs/run/.a.tfevents.Xy12Ab", Scalars(0, 2));
  Expect({0, 1});
  Must(files.Rename("logs/run/.a.tfevents.Xy12Ab", kA));
  files.Append(kA, Scalars(2, 3));
  Expect({2});
}

TEST_F(FollowerTest, WhatLogrotateMovesOrCopiesIsNotRepeated) {
  const std::string first = absl::StrCat(kA, ".1");
  files.Put(kA, Scalars(0, 3));
  Expect({0, 1, 2});
  files.Append(kA, Scalars(3, 4));
  Must(files.Rename(kA, first));
  files.Put(kA, Scalars(4, 6));
  EXPECT_THAT(Poll().steps, testing::UnorderedElementsAre(3, 4, 5));
  Must(files.Rename(first, absl::StrCat(kA, ".2")));
  files.Put(first, Scalars(0, 0));
  const std::string copy = absl::StrCat(kA, "-20261231");
  files.Put(copy, Scalars(4, 5));
  EXPECT_THAT(Poll().steps, IsEmpty());
  files.Append(copy, Scalars(5, 7));
  files.Set(kA, "");
  EXPECT_THAT(Poll().steps, ElementsAre(6));
}

TEST_F(FollowerTest, AReplacementThatBeginsAndEndsAlikeIsReadFromWhereItDiffers) {
  files.Put(kA, Scalars(1, 5));
  Expect({1, 2, 3, 4});
  files.Put(kA, Scalars(1, 3) + Scalars(9, 10) + Scalars(4, 5));
  Expect({9, 4}, {Type::kReplaced});
  files.Set(kA, Scalars(20, 26));
  Expect(Steps(20, 26), {Type::kReplaced});
}

TEST_F(FollowerTest, TruncationRepeatsNothing) {
  files.Put(kA, Scalars(0, 5000));
  Expect(Steps(0, 5000));
  files.Set(kA, Scalars(0, 3003) + Scalars(6000, 6001));
  Expect({6000}, {Type::kReplaced});
  files.Set(kA, "");
  Expect({}, {Type::kReplaced});
  files.Append(kA, Scalars(7, 8));
  Expect({7});
}

TEST_F(FollowerTest, AFileThatIsCopiedOverInPlaceRepeatsNothing) {
  files.Put(kA, Scalars(0, 5000));
  Expect(Steps(0, 5000));
  files.Set(kA, "");
  Expect({}, {Type::kReplaced});
  files.Append(kA, Scalars(0, 1234));
  Expect({});
  Restart(reader->Cursor());
  files.Append(kA, Scalars(1234, 4321));
  Expect({});
  files.Append(kA, Scalars(4321, 5001));
  Expect({5000});
}

TEST_F(FollowerTest, ACursorRemembersThatAFileIsCutShort) {
  files.Put(kA, Scalars(0, 5));
  Expect(Steps(0, 5));
  files.Set(kA, Scalars(0, 2));
  Expect({}, {Type::kReplaced});
  Restart(reader->Cursor());
  Expect({});
  files.Append(kA, Scalars(2, 6));
  Expect({5});
}

TEST_F(FollowerTest, TruncationAfterACursorRepeatsNothing) {
  files.Put(kA, Scalars(0, 5000));
  Poll();
  Restart(reader->Cursor());
  files.Set(kA, Scalars(0, 4900));
  Expect({}, {Type::kReplaced});
  files.Append(kA, Scalars(6000, 6001));
  Expect({6000});
}

TEST_F(FollowerTest, ARunThatComesBackRepeatsNothing) {
  const auto put = [&] {
    for (int i = 100; i < 200; ++i)
      files.Put("logs/run/tfevents." + std::to_string(i), Scalars(i, i + 1));
  };
  put();
  Expect(Steps(100, 200));
  files.RemoveTree("logs/run");
  Expect({});
  Restart(reader->Cursor());
  Expect({});
  put();
  Expect({});
}

TEST_F(FollowerTest, ADeletedFileOrRunMayComeBack) {
  files.Put(kA, Scalars(0, 2));
  Expect({0, 1});
  Must(files.Remove(kA));
  Expect({});
  files.Put(kA, Scalars(0, 3));
  Expect({2});
  files.RemoveTree("logs");
  Expect({});
  files.Put(kA, Scalars(5, 6));
  Expect({5}, {Type::kReplaced});
}

TEST_F(FollowerTest, WaitsForZerosToBecomeData) {
  const std::string hole(Scalars(1, 2).size(), '\0');
  files.Put(kA, Scalars(0, 1) + hole + Scalars(2, 3));
  Expect({0});
  Expect({});
  files.Set(kA, Scalars(0, 3));
  Expect({1, 2});
}

TEST_F(FollowerTest, GetsPastDamageWhileTheFileKeepsGrowing) {
  files.Put(kA, Scalars(0, 1) + "damage of some length");
  Seen all;
  for (int step = 1; step < 8; ++step) {
    files.Append(kA, Scalars(step, step + 1));
    const Seen seen = Poll();
    all.steps.insert(all.steps.end(), seen.steps.begin(), seen.steps.end());
    all.notices.insert(all.notices.end(), seen.notices.begin(), seen.notices.end());
  }
  EXPECT_EQ(all.steps, Steps(0, 8));
  EXPECT_THAT(all.notices, ElementsAre(FieldsAre(Type::kDamage, "run/a.tfevents",
                                                 Scalars(0, 1).size(), 21, testing::_)));
}

TEST_F(FollowerTest, LooksInsideATornRecordOnlyInAnotherWritersIdleFile) {
  const std::string torn = Frame(Scalars(5, 6) + std::string(100, 'x')).substr(0, 100);
  files.Put(Segment(1), torn);
  files.Put("logs/other/a.tfevents", torn);
  Expect({});
  EXPECT_THAT(Poll(absl::Seconds(3)).lines, ElementsAre("other 5 scalar x 5"));
}

TEST_F(FollowerTest, KeepsSegmentOrderAcrossDamage) {
  files.Put(Segment(1), Scalars(0, 1) + "damage of some length" + Scalars(1, 2));
  files.Put(Segment(2), Scalars(2, 3));
  Expect({0});
  EXPECT_THAT(Poll(absl::Seconds(3)).steps, ElementsAre(1, 2));
}

TEST_F(FollowerTest, ReportsSegmentsThatWentBeforeTheyWereRead) {
  files.Put(Segment(1), Scalars(0, 1));
  Expect({0});
  const std::string cursor = reader->Cursor();
  Must(files.Remove(Segment(1)));
  files.Put(Segment(4), Scalars(3, 4));
  Restart(cursor);
  Expect({3}, {Type::kGap});
}

TEST_F(FollowerTest, AfterACursorATornTailThatIsDeletedIsNoGap) {
  const std::string torn = Scalars(9, 10).substr(0, 20);
  for (const int index : {1, 2, 3}) files.Put(Segment(index), Scalars(index, index + 1) + torn);
  Expect({1, 2, 3});
  Must(files.Remove(Segment(1)));
  Expect({});
  const std::string cursor = reader->Cursor();
  Must(files.Remove(Segment(2)));
  Restart(cursor);
  Expect({});
}

TEST_F(FollowerTest, ACursorResumesAfterAnyBatch) {
  files.Put(kA, Scalars(0, 400));
  files.Put(kB, Scalars(400, 800));
  files.Put("logs/second/a.tfevents", Scalars(800, 900));
  std::vector<int64_t> steps;
  Restart();
  for (Batch batch; reader->Next(batch); Restart(reader->Cursor())) {
    for (const Value& value : batch.values) steps.push_back(value.step);
  }
  EXPECT_EQ(steps, Steps(0, 900));
}

TEST_F(FollowerTest, ACursorRemembersKindsAndNoticesReplacement) {
  const std::string tensor = "tensor { dtype: DT_STRING string_val: 'hi' }";
  const std::string first = Frame(
      EventBytes("summary { value { tag: 't' metadata { plugin_data { plugin_name: 'text' } } " +
                 tensor + " } }"));
  files.Put(kA, first);
  Expect({0});
  Restart(reader->Cursor());
  files.Put(kA, first + Frame(EventBytes("step: 1 summary { value { tag: 't' " + tensor + " } }")));
  EXPECT_THAT(Poll().lines, ElementsAre("run 1 text t hi"));
  Restart(reader->Cursor());
  files.Set(kA, Scalars(0, 9));
  Expect(Steps(0, 9), {Type::kReplaced});

  std::string cursor = reader->Cursor();
  cursor[20] ^= 1;
  EXPECT_THAT(LogReader::Open("logs", In(files, {.cursor = cursor})),
              FailsWith("cursor is damaged"));
}

TEST_F(FollowerTest, ALongCutOffRecordIsNotSearchedAtEveryPoll) {
  files.Put(kA, Frame(std::string(20 << 20, 'x')).substr(0, 19 << 20));
  Poll();
  Poll(absl::Seconds(3));
  files.bytes_read = 0;
  for (int i = 0; i < 10; ++i) Expect({});
  EXPECT_EQ(files.bytes_read, 0);
}

TEST_F(FollowerTest, ASegmentThatWasReadLiveTakesLittleMemoryOnceItIsIdle) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "A sanitizer has a heap of its own.";
#endif
  constexpr int64_t kSegments = 200;
  for (int64_t index = 1; index <= kSegments; ++index) {
    files.Put(Segment(index), Scalars(0, 500));
    Expect(Steps(0, 500));
  }
  EXPECT_THAT(Poll(absl::Minutes(6)).steps, IsEmpty());
  const size_t with_reader = mallinfo2().uordblks;
  reader.reset();
  EXPECT_LT((with_reader - mallinfo2().uordblks) / kSegments, 1024);
}

TEST_F(FollowerTest, AnIdleLogIsNotRead) {
  files.Put(kA, Scalars(0, 10) + Scalars(10, 11).substr(0, 20));
  Poll(absl::Hours(1));
  files.bytes_read = 0;
  for (int i = 0; i < 10; ++i) Expect({});
  EXPECT_EQ(files.bytes_read, 0);
}

}  // namespace
}  // namespace graphtap
