#include <absl/strings/str_cat.h>

#include "graphtap/reader/contents.h"
#include "graphtap/reader/summaries.h"
#include "graphtap/writer/retention.h"
#include "graphtap/writer/uploader.h"
#include "proto/segment_name.h"
#include "tests/support/served.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

class PayloadExpiryTest : public WriterFixture {
 protected:
  // Writes one finished segment, whose payloads have every length up to 300 bytes and more.
  void WriteSegment() {
    const auto run = Open();
    for (size_t i = 0; i < 300; ++i)
      WriteRequestWithPayload(*run, absl::StrCat("id-", i), "secret" + std::string(i, 'x'));
    Must(run->Close());
  }

  void SweepAfter(absl::Duration time) {
    files.clock.Advance(time);
    const auto fail = [](const absl::Status& error) { ADD_FAILURE() << error; };
    Retention("logs", {.payload_max_age = absl::Hours(1),
                       .on_error = fail,
                       .files = &files,
                       .clock = &files.clock})
        .Sweep();
  }

  // Returns how many requests have a payload, and how many say that theirs has expired.
  static std::pair<int, int> CountPayloads(MemoryFileSystem& in, const std::string& path) {
    std::pair<int, int> counts;
    const auto reader = Must(LogReader::Open(path, In(in)));
    for (Batch batch; reader->Next(batch);) {
      for (const Value& value : batch.values) {
        const RequestInfo request = DecodeRequest(value).value();
        counts.first += static_cast<int>(request.inputs.size());
        counts.second += request.payload_has_expired ? 1 : 0;
      }
    }
    return counts;
  }
};

TEST_F(PayloadExpiryTest, OnlyThePayloadsGoAndCursorsAndSummariesStillFit) {
  WriteSegment();
  const std::string segment = Segments().at(0);
  Must(SummarizeFile(segment, {.files = &files}));
  const auto reader = Must(LogReader::Open(kRun, In(files)));
  const Seen before = Drain(*reader);
  SweepAfter(absl::Minutes(59));
  EXPECT_EQ(CountPayloads(files, kRun), std::pair(300, 0));

  SweepAfter(absl::Minutes(2));
  EXPECT_EQ(CountPayloads(files, kRun), std::pair(0, 300));
  EXPECT_EQ(Read().lines, before.lines);
  EXPECT_THAT(Read().notices, IsEmpty());
  const Seen resumed = ReadAll(kRun, In(files, {.cursor = reader->Cursor()}));
  EXPECT_THAT(resumed.lines, IsEmpty());
  EXPECT_THAT(resumed.notices, IsEmpty());
  EXPECT_EQ(Must(SummarizeFile(segment, {.files = &files})).state, SummaryResult::State::kWasThere);

  Must(UnarchiveSegment(segment, files));
  for (const DirectoryEntry& entry : Must(files.List(kRun)))
    EXPECT_THAT(files.Get(JoinPath(kRun, entry.name)), Not(HasSubstr("secret"))) << entry.name;
}

TEST_F(PayloadExpiryTest, APayloadInADamagedRecordOrAnArchiveGoesTooAndTheDamageIsStillReported) {
  WriteSegment();
  const std::string segment = Segments().at(0);
  std::string bytes = files.Get(segment);
  bytes[bytes.find("id-150")] = '?';
  files.Set(segment, bytes);
  Must(ArchiveSegment(segment, files));
  const Seen before = Read();
  SweepAfter(absl::Hours(2));
  EXPECT_EQ(Read().lines, before.lines);
  EXPECT_THAT(Read().notices, Contains(IsNotice(Notice::Type::kDamage)));
  Must(UnarchiveSegment(segment, files));
  EXPECT_THAT(files.Get(segment), Not(HasSubstr("secret")));
}

TEST_F(PayloadExpiryTest, AStoreGetsNoPayloadsAndGetsASummaryThatCameLate) {
  WriteSegment();
  const std::string segment = Segments().at(0);
  MemoryFileSystem store;
  Must(store.CreateDirectories("bucket/run"));
  const auto upload = [&] {
    Must(Uploader("logs", {.destination = "bucket",
                           .store = &store,
                           .files = &files,
                           .leaves_out_payloads = true})
             .Upload());
  };
  upload();
  const std::string stored = EventFiles(store, "bucket/run").at(0);
  EXPECT_THAT(store.Get(stored), Not(HasSubstr("secret")));
  EXPECT_EQ(CountPayloads(store, "bucket"), std::pair(0, 300));
  EXPECT_EQ(CountPayloads(files, kRun), std::pair(300, 0));

  Must(SummarizeFile(segment, {.files = &files}));
  upload();
  EXPECT_EQ(Must(SummarizeFile(stored, {.files = &store})).state, SummaryResult::State::kWasThere);
}

TEST_F(PayloadExpiryTest, ASummaryIsDeletedWithItsSegment) {
  WriteSegment();
  const std::string summary = SummaryPathOf(Segments().at(0)).value();
  Must(SummarizeLog("logs", {.files = &files}));
  Must(files.Stat(summary));
  WriteSegment();
  files.clock.Advance(absl::Hours(2));
  Retention("logs", {.max_age = absl::Hours(1), .files = &files, .clock = &files.clock}).Sweep();
  EXPECT_THAT(files.Stat(summary), FailsWith("NOT_FOUND"));
}

}  // namespace
}  // namespace graphtap
