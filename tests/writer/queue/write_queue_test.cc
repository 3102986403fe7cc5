#include "writer/queue/write_queue.h"

#include <future>

#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

class WriteQueueTest : public WriterFixture {
 protected:
  std::unique_ptr<WriteQueue> OpenQueue() {
    return std::make_unique<WriteQueue>(Must(SegmentWriter::Open(kRun, options)), options);
  }

  // Pushes step 0, and returns once the writing thread is stuck in its write.
  void StallTheWriteOfStepZero(WriteQueue& queue) {
    files.SetHook([this](MemoryFileSystem::Call& call) {
      if (call.name != "write") return absl::OkStatus();
      is_writing = true;
      WaitUntil([&] { return !is_stalled; });
      return absl::OkStatus();
    });
    Must(queue.Push(ScalarEvent(0), /*values=*/1));
    WaitUntil([&] { return is_writing.load(); });
  }

  // Starts to push a failure that does not fit, and returns once that call is waiting for room.
  static std::future<absl::Status> BlockOnAFullQueue(WriteQueue& queue) {
    auto result = std::async(std::launch::async, [&queue] {
      const std::string text(WriteBacklog::kFailureReserveBytes + kKiB, 'x');
      std::string event;
      EncodeMessage({.step = 2}, {.kind = proto::TypedRecord::ASSERT, .text = text}, event);
      return queue.PushMessage(event, proto::TypedRecord::ASSERT);
    });
    WaitUntil([&] { return queue.stats().asserts == 1; });  // The count precedes the wait.
    return result;
  }

  std::atomic<bool> is_stalled = true;
  std::atomic<bool> is_writing = false;
};

TEST_F(WriteQueueTest, ACallerThatFindsTheQueueFullWaitsForRoomAndLosesNothing) {
  options.queue_bytes = 1;
  const auto queue = OpenQueue();
  StallTheWriteOfStepZero(*queue);
  Must(queue->Push(ScalarEvent(1), /*values=*/1));
  std::future<absl::Status> blocked = BlockOnAFullQueue(*queue);
  is_stalled = false;
  Must(blocked.get());
  Must(queue->Close());
  EXPECT_EQ(Read().steps, Steps(0, 3));
}

TEST_F(WriteQueueTest, CloseReleasesABlockedCallerAndWritesWhatWasQueued) {
  options.queue_bytes = 1;
  const auto queue = OpenQueue();
  StallTheWriteOfStepZero(*queue);
  Must(queue->Push(ScalarEvent(1), /*values=*/1));
  std::future<absl::Status> blocked = BlockOnAFullQueue(*queue);
  std::future<absl::Status> closed = std::async(std::launch::async, [&] { return queue->Close(); });
  EXPECT_THAT(blocked.get(), FailsWith("the writer is closed"));
  is_stalled = false;
  Must(closed.get());
  EXPECT_EQ(Read().steps, Steps(0, 2));
  EXPECT_EQ(queue->stats().dropped_records, 0);
}

TEST_F(WriteQueueTest, AStallFailsCallersUntilTheWriteReturns) {
  options.write_timeout = absl::Milliseconds(1);
  const auto queue = OpenQueue();
  StallTheWriteOfStepZero(*queue);
  EXPECT_THAT(queue->Await(queue->faults()), FailsWith("longer than write_timeout (1ms)"));
  EXPECT_THAT(queue->stats().health, FailsWith("DEADLINE_EXCEEDED"));
  EXPECT_EQ(queue->stats().lapses, 1);
  is_stalled = false;
  WaitUntil([&] { return queue->stats().health.ok(); });
  EXPECT_EQ(Read().steps, Steps(0, 1));
}

TEST_F(WriteQueueTest, AFaultFailsOnlyThoseWhoPushedBeforeIt) {
  options.durability = Durability::kSynced;
  const auto queue = OpenQueue();
  files.SetHook([](MemoryFileSystem::Call& call) {
    return call.name == "sync" ? absl::ErrnoToStatus(EIO, "injected") : absl::OkStatus();
  });
  const uint64_t faults_before = queue->faults();
  Must(queue->Push(ScalarEvent(0), /*values=*/1));
  WaitUntil([&] { return queue->faults() > faults_before; });
  files.SetHook(nullptr);

  const uint64_t faults_after = queue->faults();
  Must(queue->Push(ScalarEvent(1), /*values=*/1));
  EXPECT_TRUE(queue->Commit(faults_after).ok());
  EXPECT_THAT(queue->Commit(faults_before), FailsWith("injected"));
}

}  // namespace
}  // namespace graphtap
