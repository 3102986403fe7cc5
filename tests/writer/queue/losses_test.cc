#include "writer/queue/losses.h"

#include "tests/support/fakes.h"
#include "tests/support/matchers.h"

namespace graphtap {
namespace {

class LossesTest : public testing::Test {
 protected:
  // Returns the number of unwritten records that `on_unwritten` has after a Publish().
  uint64_t Unwritten(Losses& losses) {
    losses.Publish(/*last_sequence=*/0);
    return published.count;
  }

  FakeClock clock;
  UnwrittenRecords published;
  WriterOptions options{
      .on_unwritten = [this](const UnwrittenRecords& records) { published = records; },
      .clock = &clock};
};

TEST_F(LossesTest, AQueuedRecordIsUnwrittenOnlyBetweenItsLapseAndItsWrite) {
  Losses losses(&options);
  losses.NoteQueued();
  losses.NoteQueued();
  EXPECT_EQ(Unwritten(losses), 0);
  losses.NoteLapse();
  losses.NoteQueued();
  EXPECT_EQ(Unwritten(losses), 2);
  losses.NoteWritten({.records = 1});
  EXPECT_EQ(Unwritten(losses), 1);
  losses.NoteWritten({.records = 2});
  EXPECT_EQ(Unwritten(losses), 0);
  EXPECT_EQ(losses.TimeUntilDue(), absl::InfiniteDuration());
}

TEST_F(LossesTest, ADropIsUnwrittenUntilItsReportIsWritten) {
  Losses losses(&options);
  const absl::Time first = clock.Now();
  losses.NoteDropped("full");
  clock.Advance(absl::Seconds(3));
  losses.NoteDropped("still full");
  EXPECT_EQ(losses.TimeUntilDue(), absl::ZeroDuration());
  EXPECT_THAT(losses.TakeDue(), ElementsAre(FieldsAre("", "still full", 2, first, clock.Now())));
  EXPECT_THAT(losses.TakeAll(), IsEmpty());
  EXPECT_EQ(Unwritten(losses), 2);
  losses.NoteWritten({.reported_drops = 2});
  EXPECT_EQ(Unwritten(losses), 0);
  EXPECT_EQ(losses.dropped(), 2);
}

TEST_F(LossesTest, AnAbandonedReportIsDueAgainAndIsNotCountedTwice) {
  Losses losses(&options);
  losses.NoteDropped("full");
  ASSERT_THAT(losses.TakeDue(), SizeIs(1));
  losses.NoteQueued();
  losses.NoteAbandoned({.records = 1, .reported_drops = 1}, "too large");
  EXPECT_THAT(losses.TakeDue(), ElementsAre(Field(&Loss::records, 2)));
  EXPECT_EQ(losses.dropped(), 2);
  EXPECT_EQ(Unwritten(losses), 2);
}

TEST_F(LossesTest, TheRateLimitsDropsAreHeldBackAndThenReportedByNode) {
  Losses losses(&options);
  for (const char* const node : {"a", "b", "a"}) losses.NoteOverRate(node);
  losses.NoteDropped("full");
  EXPECT_THAT(losses.TakeDue(), ElementsAre(Field(&Loss::cause, "full")));
  EXPECT_LT(losses.TimeUntilDue(), absl::Seconds(1));
  clock.Advance(losses.TimeUntilDue());
  EXPECT_THAT(losses.TakeDue(),
              ElementsAre(AllOf(Field(&Loss::node, "a"), Field(&Loss::records, 2)),
                          AllOf(Field(&Loss::node, "b"), Field(&Loss::records, 1))));

  losses.NoteOverRate("a");
  EXPECT_THAT(losses.TakeDue(), IsEmpty());
  EXPECT_THAT(losses.TakeAll(), SizeIs(1));
}

}  // namespace
}  // namespace graphtap
