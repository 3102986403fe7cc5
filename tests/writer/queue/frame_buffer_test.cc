#include "writer/queue/frame_buffer.h"

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

TEST(FrameBufferTest, HoldsFramesBackToBack) {
  FrameBuffer frames;
  std::string expected;
  for (size_t bytes = 0; bytes < 300; ++bytes) {
    const std::string payload(bytes, 'x');
    frames.Add(payload);
    expected += Frame(payload);
  }
  EXPECT_EQ(frames.view(), expected);
}

TEST(FrameBufferTest, AnAddAfterReserveDoesNotMoveTheMemory) {
  FrameBuffer frames;
  frames.Add("first");
  EXPECT_FALSE(frames.HasMemoryFor(1000));
  frames.Reserve(1000);
  EXPECT_TRUE(frames.HasMemoryFor(1000));
  const void* const memory = frames.view().data();
  frames.Add(std::string(1000, 'x'));
  EXPECT_EQ(memory, frames.view().data());
}

TEST(FrameBufferTest, KeepsItsMemoryUntilABurstIsOver) {
  FrameBuffer frames;
  frames.Add(std::string(kMiB, 'x'));
  frames.Clear(/*max_kept_bytes=*/8 * kMiB);
  EXPECT_TRUE(frames.empty());
  EXPECT_TRUE(frames.HasMemoryFor(kMiB));

  frames.Add("small");
  frames.Clear(/*max_kept_bytes=*/8 * kMiB);
  EXPECT_FALSE(frames.HasMemoryFor(0));
}

TEST(FrameBufferTest, FreesTheMemoryOfAnOversizedBatchAtOnce) {
  FrameBuffer frames;
  frames.Add(std::string(1000, 'x'));
  frames.Clear(/*max_kept_bytes=*/1000);
  EXPECT_FALSE(frames.HasMemoryFor(0));
}

}  // namespace
}  // namespace graphtap
