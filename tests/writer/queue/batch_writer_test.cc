#include "writer/queue/batch_writer.h"

#include "proto/frame.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

using Next = WriteAttempt::Next;

class BatchWriterTest : public WriterFixture {
 protected:
  // Lets each segment grow to `max_bytes`, as a limit on the size of files does.
  void LimitFileSize(size_t max_bytes) {
    files.SetHook([this, max_bytes](MemoryFileSystem::Call& call) {
      if (call.name != "write" || !call.path.ends_with(".graphtap")) return absl::OkStatus();
      const size_t size = files.Get(call.path).size();
      if (size >= max_bytes) return absl::ErrnoToStatus(EFBIG, "injected");
      call.accepted_bytes = std::min(call.accepted_bytes, max_bytes - size);
      return absl::OkStatus();
    });
  }

  void FailSyncs() {
    files.SetHook([](MemoryFileSystem::Call& call) {
      return call.name == "sync" ? absl::ErrnoToStatus(EIO, "injected") : absl::OkStatus();
    });
  }

  void WriteStep(int64_t step) {
    const std::string frames = Scalars(step, step + 1);
    writer.Begin(frames, {.records = 1});
    Must(writer.TryWrite(/*is_last_try=*/false).status);
  }

  std::atomic<int> sync_failures = 0;
  BatchWriter writer{Must(SegmentWriter::Open(kRun, options)), &files,
                     [this](const absl::Status&) { ++sync_failures; }};
  const size_t header_bytes = files.Get(Segments().at(0)).size();
};

TEST_F(BatchWriterTest, APartlyWrittenBatchGoesOnAtOnceInANewSegment) {
  const std::string frames = Scalars(1, 4);
  LimitFileSize(header_bytes + frames.size() - 1);
  writer.Begin(frames, {.records = 3});
  const WriteAttempt first = writer.TryWrite(/*is_last_try=*/false);
  EXPECT_THAT(first.status, FailsWith("injected"));
  EXPECT_EQ(first.written.records, 2);
  EXPECT_EQ(first.next, Next::kRetryNow);

  const WriteAttempt second = writer.TryWrite(/*is_last_try=*/false);
  EXPECT_TRUE(second.status.ok());
  EXPECT_EQ(second.written.records, 1);
  EXPECT_EQ(second.next, Next::kDone);
  EXPECT_EQ(Read().steps, Steps(1, 4));
  EXPECT_THAT(Segments(), SizeIs(2));
}

TEST_F(BatchWriterTest, RetriesBackOffToTwiceASecondAndTheLastAbandonsTheRest) {
  const std::string frames = Scalars(1, 4);
  LimitFileSize(header_bytes);
  writer.Begin(frames, {.records = 3});
  for (const int delay_ms : {10, 20, 40, 80, 160, 320, 500, 500}) {
    const WriteAttempt attempt = writer.TryWrite(/*is_last_try=*/false);
    EXPECT_EQ(attempt.next, Next::kRetryLater);
    EXPECT_EQ(attempt.retry_delay, absl::Milliseconds(delay_ms));
    EXPECT_FALSE(attempt.abandoned);
  }
  const WriteAttempt last = writer.TryWrite(/*is_last_try=*/true);
  EXPECT_EQ(last.next, Next::kDone);
  EXPECT_EQ(last.abandoned.value().records, 3);
}

TEST_F(BatchWriterTest, OnlyARecordThatNeverFitsIsAbandoned) {
  const std::string frames = Frame(std::string(1000, 'x')) + Scalars(1, 2);
  LimitFileSize(500);
  writer.Begin(frames, {.records = 2});
  EXPECT_FALSE(writer.TryWrite(/*is_last_try=*/false).abandoned);
  EXPECT_FALSE(writer.TryWrite(/*is_last_try=*/false).abandoned);
  EXPECT_EQ(writer.TryWrite(/*is_last_try=*/false).abandoned.value().records, 1);
  EXPECT_EQ(writer.TryWrite(/*is_last_try=*/false).written.records, 1);
  EXPECT_THAT(Read().steps, ElementsAre(1));
}

TEST_F(BatchWriterTest, AFailedSyncOfEitherKindEndsTheSegment) {
  FailSyncs();
  WriteStep(0);
  EXPECT_THAT(writer.Sync(), FailsWith("injected"));
  WriteStep(1);
  EXPECT_THAT(Segments(), SizeIs(2));

  writer.StartSync();
  WaitUntil([&] { return sync_failures == 1; });
  WriteStep(2);
  WriteStep(3);
  EXPECT_THAT(Segments(), SizeIs(3));
}

}  // namespace
}  // namespace graphtap
