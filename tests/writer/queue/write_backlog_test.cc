#include "writer/queue/write_backlog.h"

#include <absl/strings/str_cat.h>

#include "tests/support/fakes.h"
#include "tests/support/matchers.h"

namespace graphtap {
namespace {

using proto::TypedRecord;

class WriteBacklogTest : public testing::Test {
 protected:
  static void AddMessage(WriteBacklog& backlog, TypedRecord::Kind kind) {
    std::string event;
    EncodeMessage({}, {.kind = kind}, event);
    backlog.AddMessage(event, kind);
  }

  // Returns "STEP KIND SEQUENCE DROPPED" for each queued record.
  static std::vector<std::string> Queued(const WriteBacklog& backlog) {
    std::vector<std::string> lines;
    for (absl::string_view frames = backlog.queued().frames.view(); !frames.empty();) {
      const absl::string_view payload = PayloadOf(frames.data());
      frames.remove_prefix(payload.size() + kFrameOverheadBytes);
      proto::Event event;
      EXPECT_TRUE(ParseMessage(payload, event));
      const TypedRecord& record = event.typed_record();
      lines.push_back(absl::StrCat(event.step(), " ", TypedRecord::Kind_Name(record.kind()), " ",
                                   record.sequence(), " ", record.dropped()));
    }
    return lines;
  }

  const absl::Status full_disk = absl::ResourceExhaustedError("full");
  FakeClock clock;
  std::vector<std::string> reports;
  UnwrittenRecords unwritten;
  WriterOptions options{
      .queue_bytes = 100,
      .on_health_change =
          [this](const absl::Status& status) { reports.push_back(status.ToString()); },
      .on_unwritten = [this](const UnwrittenRecords& records) { unwritten = records; },
      .clock = &clock};
};

TEST_F(WriteBacklogTest, FailuresHaveRoomBeyondTheLimitAndAnEmptyBatchTakesAnything) {
  WriteBacklog backlog(&options, /*last_sequence=*/0, /*last_step=*/0);
  EXPECT_TRUE(backlog.HasRoom(10 * kMiB, /*is_failure=*/false));
  backlog.AddEvent("", /*values=*/1);
  const size_t room = options.queue_bytes - 2 * kFrameOverheadBytes;
  EXPECT_TRUE(backlog.HasRoom(room, /*is_failure=*/false));
  EXPECT_FALSE(backlog.HasRoom(room + 1, /*is_failure=*/false));
  EXPECT_TRUE(backlog.HasRoom(room + kMiB, /*is_failure=*/true));
  EXPECT_FALSE(backlog.HasRoom(room + kMiB + 1, /*is_failure=*/true));
}

TEST_F(WriteBacklogTest, ADroppedMessageLeavesAGapAndALossRecord) {
  WriteBacklog backlog(&options, /*last_sequence=*/10, /*last_step=*/3);
  AddMessage(backlog, TypedRecord::PRINT);
  backlog.SkipSequenceNumber();
  EXPECT_THAT(backlog.Drop(full_disk), FailsWith("DATA_LOSS: dropping records: full"));
  backlog.AddDueLossRecords();
  EXPECT_THAT(Queued(backlog), ElementsAre("0 PRINT 11 0", "3 LOSS 13 1"));
  EXPECT_THAT(backlog.queued().counts, FieldsAre(1, 1));
}

TEST_F(WriteBacklogTest, DropsAreReportedOnceAndRecordedWhenTheDiskWorksAgain) {
  WriteBacklog backlog(&options, /*last_sequence=*/0, /*last_step=*/0);
  backlog.SetHealth(full_disk);
  for (int i = 0; i < 3; ++i) backlog.Drop(full_disk).IgnoreError();
  backlog.AddDueLossRecords();
  EXPECT_THAT(Queued(backlog), IsEmpty());
  backlog.SetHealth(absl::OkStatus());
  backlog.AddDueLossRecords();
  EXPECT_THAT(Queued(backlog), ElementsAre("0 LOSS 1 3"));
  EXPECT_THAT(reports,
              ElementsAre("RESOURCE_EXHAUSTED: full", "DATA_LOSS: dropping records: full", "OK"));
}

TEST_F(WriteBacklogTest, OnABadDiskEachRecordButAMirrorIsPublishedAtOnce) {
  WriteBacklog backlog(&options, /*last_sequence=*/0, /*last_step=*/0);
  AddMessage(backlog, TypedRecord::PRINT);
  EXPECT_EQ(unwritten.count, 0);
  backlog.SetHealth(full_disk);
  EXPECT_EQ(unwritten.count, 1);
  AddMessage(backlog, TypedRecord::PRINT);
  backlog.AddEvent("a mirror", /*values=*/0);
  EXPECT_EQ(unwritten.count, 2);
  EXPECT_EQ(unwritten.last_sequence, 2);
}

TEST_F(WriteBacklogTest, ABatchTakesItsFlagsAlongAndPositionsContinue) {
  WriteBacklog backlog(&options, /*last_sequence=*/0, /*last_step=*/0);
  AddMessage(backlog, TypedRecord::PRINT);
  EXPECT_FALSE(backlog.queued().holds_failure);
  AddMessage(backlog, TypedRecord::ASSERT);
  backlog.NoteBlockedCaller();
  WriteBatch batch;
  backlog.TakeBatch(batch);
  EXPECT_THAT(batch, FieldsAre(testing::_, FieldsAre(2, 0), 2, true, true));

  AddMessage(backlog, TypedRecord::PRINT);
  EXPECT_THAT(backlog.queued(), FieldsAre(testing::_, FieldsAre(1, 0), 3, false, false));
  EXPECT_THAT(Queued(backlog), ElementsAre("0 PRINT 3 0"));
}

TEST_F(WriteBacklogTest, AnEarlierWritersLossComesFirstAndItsNumbersAreNotReused) {
  options.earlier_loss = {.count = 5, .last_sequence = 40};
  const WriteBacklog backlog(&options, /*last_sequence=*/35, /*last_step=*/9);
  EXPECT_THAT(Queued(backlog), ElementsAre("9 LOSS 41 5"));
}

}  // namespace
}  // namespace graphtap
