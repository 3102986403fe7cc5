#include "graphtap/reader/cursor_file.h"

#include "proto/segment_name.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

class CursorFileTest : public testing::Test {
 protected:
  static constexpr const char* kCursor = "state/cursor";

  CursorFileTest() { Must(files.CreateDirectories("state")); }

  static std::string PathOf(int64_t index) {
    return "logs/run/" + SegmentName{1, index}.ToString();
  }

  void Start() {
    cursor.emplace(kCursor, files);
    reader =
        Must(LogReader::Open("logs", In(files, {.follow = true, .cursor = Must(cursor->Load())})));
  }

  std::vector<int64_t> Follow() {
    files.clock.Advance(absl::Seconds(10));
    std::vector<int64_t> steps;
    for (Batch batch; reader->Next(batch); Must(cursor->Save(*reader))) {
      for (const Value& value : batch.values) steps.push_back(value.step);
    }
    return steps;
  }

  // What it writes to catch up with that many segments, and then to follow 500 more records.
  std::pair<size_t, size_t> BytesWritten(int64_t segments) {
    files.RemoveTree("logs");
    files.Remove(kCursor).IgnoreError();
    for (int64_t i = 1; i <= segments; ++i) files.Put(PathOf(i), Scalars(i, i + 1));
    size_t bytes = 0;
    files.SetHook([&](MemoryFileSystem::Call& call) {
      if (call.name == "write" && call.path.starts_with(kCursor)) bytes += call.accepted_bytes;
      return absl::OkStatus();
    });
    Start();
    EXPECT_THAT(Follow(), SizeIs(segments));
    const size_t to_catch_up = std::exchange(bytes, 0);
    for (int64_t step = 0; step < 500; ++step) {
      files.Append(PathOf(segments), Scalars(step, step + 1));
      files.clock.Advance(absl::Milliseconds(50));
      for (Batch batch; reader->Next(batch);) Must(cursor->Save(*reader));
    }
    files.SetHook(nullptr);
    return {to_catch_up, bytes};
  }

  MemoryFileSystem files;
  std::optional<CursorFile> cursor;
  std::unique_ptr<LogReader> reader;
};

TEST_F(CursorFileTest, ASaveCostsTheSameWhateverTheNumberOfFiles) {
  const auto [catching_up_with_few, following_few] = BytesWritten(10);
  const auto [catching_up_with_many, following_many] = BytesWritten(1000);
  EXPECT_GT(following_few, 0);
  EXPECT_LT(following_many, 3 * following_few);
  EXPECT_LT(catching_up_with_many / 1000, 3 * catching_up_with_few / 10);
}

TEST_F(CursorFileTest, TheFileStaysSmall) {
  files.Put(PathOf(1), "");
  Start();
  for (int64_t step = 0; step < 2000; ++step) {
    files.Append(PathOf(1), Scalars(step, step + 1));
    ASSERT_THAT(Follow(), ElementsAre(step));
  }
  EXPECT_LT(files.Get(kCursor).size(), 70'000);
  Start();
  EXPECT_THAT(Follow(), IsEmpty());
}

TEST_F(CursorFileTest, AnUpdateThatWasCutOffRepeatsOnlyItsOwnBatch) {
  files.Put(PathOf(1), Scalars(0, 1));
  Start();
  Follow();
  files.Append(PathOf(1), Scalars(1, 2));
  Follow();
  const size_t before = files.Get(kCursor).size();
  files.Append(PathOf(1), Scalars(2, 3));
  Follow();
  const std::string whole = files.Get(kCursor);
  ASSERT_GT(whole.size(), before);
  for (size_t cut = before; cut < whole.size(); ++cut) {
    files.Put(kCursor, whole.substr(0, cut));
    Start();
    ASSERT_THAT(Follow(), ElementsAre(2)) << cut;
    Start();
    ASSERT_THAT(Follow(), IsEmpty()) << cut;
  }
}

TEST_F(CursorFileTest, AFileThatWasRemovedOrNotWrittenComesBackWhole) {
  files.Put("logs/a/tfevents", Scalars(0, 1));
  files.Put("logs/b/tfevents", "");
  Start();
  Follow();
  Must(files.Remove(kCursor));
  files.Append("logs/b/tfevents", Scalars(1, 2));
  Follow();

  files.Append("logs/a/tfevents", Scalars(2, 3));
  files.clock.Advance(absl::Seconds(10));
  Drain(*reader);
  files.SetHook([](MemoryFileSystem::Call&) { return absl::ResourceExhaustedError("full"); });
  EXPECT_THAT(cursor->Save(*reader), FailsWith("full"));
  files.SetHook(nullptr);
  Must(cursor->Save(*reader));
  Start();
  EXPECT_THAT(Follow(), IsEmpty());
}

TEST_F(CursorFileTest, FilesAndRunsThatAreLongGoneLeaveTheCursor) {
  files.Put("logs/old/tfevents", Scalars(0, 1));
  Start();
  std::string saved = reader->Cursor();
  for (int64_t i = 1; i <= 200; ++i) {
    files.Put(PathOf(i), Scalars(i, i + 1));
    if (i > 2) Must(files.Remove(PathOf(i - 2)));
    if (i == 5) files.RemoveTree("logs/old");
    files.clock.Advance(absl::Minutes(1));
    Drain(*reader);
    saved += reader->TakeCursorUpdate();
    ASSERT_EQ(Must(LogReader::Open("logs", In(files, {.cursor = saved})))->Cursor(),
              reader->Cursor())
        << i;
  }
  EXPECT_THAT(reader->Cursor(), Not(HasSubstr("old")));
  EXPECT_THAT(reader->Cursor(), Not(HasSubstr(SegmentName{1, 1}.ToString())));
}

}  // namespace
}  // namespace graphtap
