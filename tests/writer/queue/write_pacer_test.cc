#include "writer/queue/write_pacer.h"

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

// Has `callers` wait for one batch, which is then synced in `sync_time`.
void SyncForCallers(WritePacer& pacer, int callers, absl::Duration sync_time) {
  for (int i = 0; i < callers; ++i) pacer.AddWaiter();
  pacer.NoteBatchTaken();
  pacer.NoteSync(sync_time);
}

TEST(WritePacerTest, RecordsLingerForLessThanTheManualPromises) {
  EXPECT_LT(WritePacer(Durability::kBuffered).linger_time(), absl::Milliseconds(100));
  EXPECT_LT(WritePacer(Durability::kWritten).linger_time(), absl::Milliseconds(2));
  EXPECT_LT(WritePacer(Durability::kSynced).linger_time(), absl::Milliseconds(2));
}

TEST(WritePacerTest, ThreadsSpinOnlyWhileACallerComesBackAtOnce) {
  WritePacer pacer(Durability::kWritten);
  pacer.NoteWait(absl::Microseconds(10));
  EXPECT_EQ(pacer.wait_mode(), WritePacer::WaitMode::kSleep);  // Nobody waits for the batch.
  pacer.AddWaiter();
  pacer.NoteWait(absl::Microseconds(10));
  EXPECT_EQ(pacer.wait_mode(), WritePacer::WaitMode::kSpinFirst);
  pacer.NoteWait(absl::Milliseconds(1));
  EXPECT_EQ(pacer.wait_mode(), WritePacer::WaitMode::kSleep);
}

TEST(WritePacerTest, ThreadsNeverSpinAtTheOtherDurabilities) {
  for (const Durability durability : {Durability::kBuffered, Durability::kSynced}) {
    WritePacer pacer(durability);
    pacer.AddWaiter();
    pacer.NoteWait(absl::Microseconds(10));
    EXPECT_EQ(pacer.wait_mode(), WritePacer::WaitMode::kSleep);
  }
}

TEST(WritePacerTest, ABatchIsHeldForAllWhoWaitedWhenTheLastSyncEnded) {
  WritePacer pacer(Durability::kSynced);
  pacer.AddWaiter();
  pacer.AddWaiter();
  pacer.NoteBatchTaken();
  EXPECT_TRUE(pacer.AddWaiter());  // This one comes during the sync.
  pacer.NoteSync(absl::Microseconds(300));

  EXPECT_TRUE(pacer.ExpectsMoreWaiters());
  EXPECT_FALSE(pacer.AddWaiter());
  EXPECT_TRUE(pacer.ExpectsMoreWaiters());
  EXPECT_TRUE(pacer.AddWaiter());
  EXPECT_FALSE(pacer.ExpectsMoreWaiters());
}

TEST(WritePacerTest, ALoneCallerIsNeverHeld) {
  WritePacer pacer(Durability::kSynced);
  SyncForCallers(pacer, 1, absl::Milliseconds(5));
  pacer.AddWaiter();
  EXPECT_FALSE(pacer.ExpectsMoreWaiters());
}

TEST(WritePacerTest, ABatchIsHeldNoLongerThanASyncOrTheLingerTime) {
  WritePacer pacer(Durability::kSynced);
  SyncForCallers(pacer, 2, absl::Microseconds(300));
  EXPECT_EQ(pacer.group_commit_time(), absl::Microseconds(300));
  SyncForCallers(pacer, 2, absl::Seconds(1));
  EXPECT_EQ(pacer.group_commit_time(), pacer.linger_time());
}

}  // namespace
}  // namespace graphtap
