#include "graphtap/proto/record_reader.h"

#include "proto/frame.h"
#include "proto/manifest.h"
#include "proto/segment_name.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

struct Found {
  std::vector<std::string> payloads;
  std::vector<Damage> damage;
  EndOfData end;
};

Found ReadToEnd(RecordReader& reader, OnDoubt on_doubt = OnDoubt::kDecide) {
  Found found;
  RecordBatch batch;
  while (!batch.end) {
    Must(reader.Read(batch, on_doubt));
    for (const Record& record : batch.records) found.payloads.emplace_back(record.payload);
    if (batch.damage) found.damage.push_back(*batch.damage);
  }
  found.end = *batch.end;
  return found;
}

Found ReadBytes(const std::string& bytes, const RecordReaderOptions& options = {},
                OnDoubt on_doubt = OnDoubt::kDecide) {
  FakeFile file(bytes);
  RecordReader reader(&file, options);
  return ReadToEnd(reader, on_doubt);
}

// Returns a frame's header with a good checksum, and no payload.
std::string HeaderClaiming(uint64_t length) {
  std::string header(reinterpret_cast<const char*>(&length), sizeof(length));
  const uint32_t crc = MaskCrc(Crc32c(header));
  return header.append(reinterpret_cast<const char*>(&crc), sizeof(crc));
}

TEST(Crc32cTest, MatchesTheStandardAtEveryLength) {
  EXPECT_EQ(Crc32c("123456789"), 0xe3069283);  // The check value in RFC 3720.
  std::string data;
  for (int i = 0; i < 600; ++i) {
    data += static_cast<char>(i * 37);
    ASSERT_EQ(Crc32c(data), BulkCrc32c(data, 0)) << i;
    ASSERT_EQ(Crc32cOfSuffix(Crc32c(data), Crc32c(data.substr(0, i / 3)), data.size() - i / 3),
              Crc32c(data.substr(i / 3)));
  }
}

TEST(RecordReaderTest, ResumesAfterACutAtAnyByte) {
  const std::vector<std::string> payloads = {"loss=0.25", "", std::string(5000, 'x'), "last"};
  std::string whole;
  for (const std::string& payload : payloads) whole += Frame(payload);
  for (size_t cut = 0; cut <= whole.size(); ++cut) {
    FakeFile file(whole.substr(0, cut));
    RecordReader reader(&file);
    Found found = ReadToEnd(reader);
    ASSERT_EQ(reader.offset() + found.end.truncated_bytes, cut);

    file.bytes = whole;
    const Found rest = ReadToEnd(reader);
    found.payloads.insert(found.payloads.end(), rest.payloads.begin(), rest.payloads.end());
    ASSERT_EQ(found.payloads, payloads) << "cut at " << cut;
    ASSERT_TRUE(found.damage.empty() && rest.damage.empty()) << "cut at " << cut;
  }
}

TEST(RecordReaderTest, AnyFlippedBitCostsExactlyItsRecord) {
  const std::vector<std::string> payloads = {"first", "the second", "3", "and a fourth"};
  std::string whole;
  for (const std::string& payload : payloads) whole += Frame(payload);
  size_t start = 0;
  for (size_t hit = 0; hit < payloads.size(); ++hit) {
    const size_t length = payloads[hit].size() + kFrameOverheadBytes;
    std::vector<std::string> others = payloads;
    std::erase(others, payloads[hit]);
    for (size_t bit = 8 * start; bit < 8 * (start + length); ++bit) {
      std::string bytes = whole;
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << bit % 8));
      for (const bool trust_lengths : {false, true}) {
        const Found found = ReadBytes(bytes, {.trust_lengths = trust_lengths});
        ASSERT_EQ(found.payloads, others) << "bit " << bit;
        ASSERT_THAT(found.damage, ElementsAre(FieldsAre(start, length, false))) << "bit " << bit;
      }
    }
    start += length;
  }
}

TEST(RecordReaderTest, SearchesInsideATornRecordOnlyWhenAllowed) {
  const std::string bytes = Frame("before") + HeaderClaiming(1000) + Frame("inside");
  EXPECT_THAT(ReadBytes(bytes).payloads, ElementsAre("before", "inside"));
  EXPECT_THAT(ReadBytes(bytes, {.trust_lengths = true}).payloads, ElementsAre("before"));
  const Found patient = ReadBytes(bytes, {}, OnDoubt::kSkipDamage);
  EXPECT_THAT(patient.payloads, ElementsAre("before"));
  EXPECT_TRUE(patient.end.in_doubt);
}

TEST(RecordReaderTest, ZerosAtTheEndAreNotYetDamage) {
  const Found found = ReadBytes(Frame("a") + std::string(100, '\0'));
  EXPECT_THAT(found.damage, IsEmpty());
  EXPECT_EQ(found.end.truncated_bytes, 100);
}

TEST(RecordReaderTest, AllocatesNothingForAClaimedLength) {
  for (const uint64_t length : {kMaxRecordBytes, ~uint64_t{0}, ~uint64_t{0} - 15}) {
    FakeFile file(HeaderClaiming(length) + std::string(100, 'x'));
    RecordReader reader(&file);
    RecordBatch batch;
    Must(reader.Read(batch));
    EXPECT_EQ(batch.end.value().truncated_bytes, 112);
    EXPECT_LT(batch.buffer.capacity(), 1 << 20);
  }
}

TEST(RecordReaderTest, OverlappingFramesCostLinearReading) {
  const auto cost = [](size_t claims) {
    std::string bytes;
    for (size_t i = 0; i < claims; ++i) bytes += HeaderClaiming(6 * claims);
    FakeFile file(bytes + Frame("found"));
    RecordReader reader(&file);
    EXPECT_THAT(ReadToEnd(reader).payloads, ElementsAre("found"));
    return file.bytes_read;
  };
  EXPECT_LT(cost(40'000), 12 * cost(4'000));
}

TEST(RecordReaderTest, ReadsARecordLargerThanABatch) {
  const std::string large(5 << 20, 'y');
  const std::string bytes = Frame("a") + Frame(large) + Frame("b");
  EXPECT_TRUE(ReadBytes(bytes).payloads == (std::vector<std::string>{"a", large, "b"}));
  EXPECT_THAT(ReadBytes(bytes, {.load_large_payloads = false}).payloads, ElementsAre("a", "", "b"));
}

TEST(SegmentNameTest, SortsInOrderAndParsesOnlyOurOwn) {
  EXPECT_LT((SegmentName{5, 9}).ToString(), (SegmentName{5, 10}).ToString());
  EXPECT_EQ(SegmentName::Parse("events.out.tfevents.1800000000.0000000007.graphtap").value().index,
            7);
  EXPECT_FALSE(SegmentName::Parse("events.out.tfevents.1800000000.host.7.v2"));
}

TEST(ManifestTest, ANewerVersionIsReportedAsSuch) {
  proto::ManifestRecord header;
  header.set_format_version(99);
  FakeFile file(Frame(header.SerializeAsString()));
  EXPECT_THAT(ReadManifest(file), FailsWith("format version 99"));
}

}  // namespace
}  // namespace graphtap
