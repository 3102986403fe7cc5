#include <zlib.h>
#include <zstd.h>

#include "graphtap/reader/record_file.h"
#include "proto/frame.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

std::string Deflate(std::string data, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, data.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(data.data());
  stream.avail_in = data.size();
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string Gzip(const std::string& data) { return Deflate(data, 31); }
std::string Zlib(const std::string& data) { return Deflate(data, 15); }
std::string Zstd(const std::string& data) {
  std::string out(ZSTD_compressBound(data.size()), '\0');
  out.resize(ZSTD_compress(out.data(), out.size(), data.data(), data.size(), 1));
  return out;
}

class CompressedTest : public testing::TestWithParam<std::string (*)(const std::string&)> {
 protected:
  Seen Read(const std::string& bytes) {
    files.Put("logs/a.tfevents", bytes);
    return ReadAll("logs", In(files));
  }

  MemoryFileSystem files;
};

TEST_P(CompressedTest, ReadsStreamsOneAfterAnother) {
  const Seen seen = Read(GetParam()(Scalars(0, 40'000)) + GetParam()(Scalars(40'000, 40'001)));
  EXPECT_EQ(seen.steps, Steps(0, 40'001));
  EXPECT_THAT(seen.notices, IsEmpty());
  EXPECT_THAT(Read(GetParam()("")).notices, IsEmpty());
}

TEST_P(CompressedTest, ACutIsNotDamageButRubbishIs) {
  const std::string whole = GetParam()(Scalars(0, 20'000));
  const Seen cut = Read(whole.substr(0, whole.size() / 2));
  EXPECT_GT(cut.steps.size(), 5000);
  EXPECT_THAT(cut.notices, IsEmpty());
  const Seen rubbish = Read(whole + "rubbish that is no stream");
  EXPECT_EQ(rubbish.steps, Steps(0, 20'000));
  EXPECT_THAT(rubbish.notices, ElementsAre(IsNotice(Notice::Type::kDamage)));
}

TEST_P(CompressedTest, LargeRecordsCostLinearReading) {
  std::string plain;
  for (int i = 0; i < 8; ++i)
    plain += Frame(EventBytes("graph_def: 'g'") + std::string(5 << 20, '\x10'));
  const std::string compressed = GetParam()(plain + Scalars(1, 2));
  EXPECT_EQ(Read(compressed).steps.back(), 1);
  EXPECT_LT(files.bytes_read, 4 * compressed.size() + 1000);
}

INSTANTIATE_TEST_SUITE_P(Formats, CompressedTest, testing::Values(Gzip, Zlib, Zstd));

TEST_F(CompressedTest, GoesOnAtTheStreamAfterABadOne) {
  for (const auto compress : {Gzip, Zstd}) {
    const Seen seen = Read(compress(Scalars(0, 5)) + "X" + compress(Scalars(5, 9)).substr(1) +
                           compress(Scalars(9, 10)));
    EXPECT_THAT(seen.steps, ElementsAre(0, 1, 2, 3, 4, 9));
    EXPECT_THAT(seen.notices, ElementsAre(IsNotice(Notice::Type::kDamage)));
  }
}

TEST_F(CompressedTest, ADamagedPlainFileThatStartsLikeZlibIsPlain) {
  EXPECT_THAT(Read("\x78\x9c" + Scalars(0, 3).substr(2)).steps, ElementsAre(1, 2));
}

}  // namespace
}  // namespace graphtap
