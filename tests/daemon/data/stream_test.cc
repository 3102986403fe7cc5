#include <absl/strings/str_cat.h>

#include "daemon/data/batcher.h"
#include "graphtap/proto/example.pb.h"
#include "graphtap/runtime/npy.h"
#include "program/config_table.h"
#include "proto/frame.h"
#include "runtime/tensor/summarize.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

// Reads the file "d.csv", unless `infeed` says otherwise, into a float feed of the named columns.
class StreamTest : public testing::Test {
 protected:
  void Put(const std::string& name, const std::string& bytes) {
    Must(WriteFile(LocalFileSystem(), dir / name, bytes));
  }

  absl::StatusOr<FeatureColumns> Compile(const std::string& columns) {
    ConfigTable job = Must(ConfigTable::Parse(
        "[infeed]\nfeeds = { x = " + columns + " }\n" + infeed + "\n[features]\n" + features,
        dir / "c.toml"));
    absl::StatusOr<std::optional<InfeedConfig>> read = ReadInfeed(job);
    if (!read.ok()) return read.status();
    config = **read;
    return FeatureColumns::Compile(config, {{"x", "x", dtype}});
  }

  // Every batch on one line, or the error. It keeps the positions.
  std::string Read(const std::string& columns, const InputPosition& start = {}) {
    const absl::StatusOr<FeatureColumns> compiled = Compile(columns);
    if (!compiled.ok()) return compiled.status().ToString();
    Batcher batcher(&config, &*compiled, start,
                    {[](const std::string&) {}, [](absl::Duration) { return true; }});
    std::string text;
    for (ends.clear();;) {
      const absl::StatusOr<std::optional<FeedBatch>> batch = batcher.Next();
      if (!batch.ok()) return batch.status().ToString();
      if (!*batch) break;
      AppendLeadingElements((*batch)->feeds[0], -1, text);
      text += ";";
      ends.push_back(ends.empty() ? start : InputPosition(ends.back()));
      ends.back().Apply((*batch)->advance);
    }
    return text;
  }

  std::string ReadCsv(const std::string& csv, const std::string& columns = "['a', 'b']") {
    Put("d.csv", csv);
    return Read(columns);
  }

  const TempDir dir;
  std::string infeed = "files = 'd.csv'";
  std::string features;
  DType dtype = DType::kFloat;
  InfeedConfig config;
  std::vector<InputPosition> ends;
};

std::string ExampleRecord(const std::string& name, const std::vector<int64_t>& values) {
  proto::Example example;
  auto& entry = *example.mutable_features()->add_feature();
  entry.set_key(name);
  entry.mutable_value()->mutable_int64_list()->mutable_value()->Assign(values.begin(),
                                                                       values.end());
  return Frame(example.SerializeAsString());
}

TEST_F(StreamTest, CsvAsSpreadsheetsSaveItReadsAlike) {
  for (const char* const csv : {
           "a,b\n1.5,-2\n1234.5,1\n",
           "\357\273\277a,b\r\n1.5,-2\r\n1234.5,TRUE",
           "a,b\r1.5,-2\r1234.5,1\r",
           "sep=;\nA;B\n1,5;-2\n1.234,5;1\n",
           "Report, final\n\nx\t B \t\"a\"\t\n\"p\nq\"\t−2\t1.5\t\n\t\t\t\n\t1\t1,234.5\n\n",
           "a|b\n15e-1|-2\na|b\n1 234.5|+1\n",
           "\"a\",\"b\"\n\"1,5\",\"-2\"\n\"1234,5\",\"1\",,\n",
       }) {
    EXPECT_EQ(ReadCsv(csv), "[1.5 -2][1234.5 1];") << csv;
  }
}

TEST_F(StreamTest, MoneyAndPercentagesHaveTheValuesThatASpreadsheetHolds) {
  for (const char* const csv : {
           "a,b\n\"$1,250.50\",12.5%\n-$3,0\n",
           "a,b\nUS$ 1250.5,12.5 %\n(US$3.00),0%\n",
           "a,b\n£1250.5,12.50%\n£(3),0\n",
           "a;b\n1.250,50\u00a0€;12,5\u202f%\n−3 €;0\n",
           "a;b\n1 250,5 €;12,5%\n3-;0,0%\n",
       }) {
    EXPECT_EQ(ReadCsv(csv), "[1250.5 0.125][-3 0];") << csv;
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"$5\n5€", "d.csv:3: 'a' is \"5€\", but the column's first number has '$'"},
      {"0\n25%\n30", "d.csv:4: 'a' is \"30\", but the column's first number has '%'"},
      {"30\n25%", "d.csv:3: 'a' is \"25%\", but the column's first number has no unit"},
      {"\"$1,250\"", "whose comma could mark decimals or thousands"}};
  for (const auto& [rows, error] : cases)
    EXPECT_THAT(ReadCsv("a\n" + rows, "'a'"), HasSubstr(error));
  for (const std::string cell : {"$", "%", "-", "()", "5K$", "$5K", "$5%", "(-5)", "5-5"})
    EXPECT_THAT(ReadCsv("a\n" + cell, "'a'"), HasSubstr("which is not a number")) << cell;
}

TEST_F(StreamTest, CsvThatCannotBeReadSafelyNamesTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a;b\n1,234;1\n", "d.csv:2: 'a' is \"1,234\", whose comma could mark decimals or thousands"},
      {"a;b\n1.200;1\n", "whose point could mark decimals or thousands"},
      {"c,a,b\n\"x,1,2\ny,3,4\n\"z\",5,6\n", "d.csv:2: a quote opens here and never closes"},
      {"a;b\n1,5;1\n2.5;1\n",
       "d.csv:3: 'a' is \"2.5\", which is not a number with the file's decimal mark, ','"},
      {"a,b\n1,5,2\n", "d.csv:2: it has 3 cell(s), and the header has 2"},
      {"a,b\n1kg,2\n", "'a' is \"1kg\", which is not a number"},
      {"a,b\n0x10,2\n", "'a' is \"0x10\", which is not a number"},
      {"a,b\n1,NA\n", "'b' is missing, and has no default"},
      {"a,b\n1,2\n\"3,4\n5,6\n", "d.csv:3: a quote opens here and never closes"},
      {"a,b\n\"" + std::string(2 << 20, 'x'), "d.csv:2: the row is over 1 MiB"},
      {"a,a,b\n1,2,3\n", "names 'a' 2 times"},
      {"\xff\xfe"
       "a",
       "UTF-16"},
      {"a,b\n", "0 good rows"},
      {"title\na,bb,c\n1,2,3\n",
       "unknown feature 'b': it is not in [job.features], and the header at " +
           dir / "d.csv:2 has 'a', 'bb', 'c'"}};
  for (const auto& [csv, error] : cases) EXPECT_THAT(ReadCsv(csv), HasSubstr(error));
  EXPECT_EQ(ReadCsv("a;b;c\n1.200;1;1,5\n"), "[1200 1];");
  infeed += "\ndecimal_mark = ','";
  EXPECT_EQ(ReadCsv("a;b\n1,234;1.234\n"), "[1.234 1234];");
}

// The ids are those that TensorFlow 2.19 gives.
TEST_F(StreamTest, FeatureColumnsAgreeWithTensorFlow) {
  Put("d.csv", "age,town\n30,Hill\n,Paris\n");
  Put("towns.txt", "\xef\xbb\xbfRome\r\nHill\r\n\r\n");
  features = R"(
      age = { numeric = "age", default = 50 }
      scaled = { normalize = "age", mean = 40, stddev = 5 }
      band = { bucketize = "age", boundaries = [30, 50, 70] }
      known = { vocabulary = "town", values = ["Rome", "Hill"] }
      open = { vocabulary = "town", file = "towns.txt", oov_buckets = 5 }
      hashed = { hash = "town", buckets = 1000 }
      crossed = { cross = ["band", "town"], buckets = 1000 }
      known_hot = { one_hot = "known" }
      band_hot = { one_hot = "band" })";
  EXPECT_EQ(Read("['age', 'scaled', 'band', 'known', 'open', 'hashed', 'crossed']"),
            "[30 -2 1 1 1 200 345][50 2 2 -1 2 650 35];");
  EXPECT_EQ(Read("['known_hot', 'band_hot']"), "[0 1 0 1 0 0][0 0 0 0 1 0];");

  const FeatureColumns shared = Must(Compile("['band', 'band_hot', 'crossed', 'band', 'hashed']"));
  EXPECT_EQ(shared.transforms(), 4);
  EXPECT_THAT(shared.fields(), SizeIs(2));
}

TEST_F(StreamTest, AFeatureThatMakesNoSenseIsRefusedBeforeAnyData) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"f = { numeric = 'g' }\ng = { numeric = 'f' }", "these features use each other: f, g, f"},
      {"f = { one_hot = 'typo' }\ng = { hash = 'a', buckets = 2 }",
       "'typo' is not that. The features are f, g"},
      {"f = { normalize = 'g', mean = 0, stddev = 1 }\ng = { hash = 'a', buckets = 2 }",
       "needs numbers"},
      {"f = { bucketize = 'a', boundaries = [2, 1] }",
       "c.toml:5: features.f.boundaries: must be a list of rising"},
      {"f = { vocabulary = 'a', values = [1, '1'] }", "has '1' twice"},
      {"f = { hash = 'a', bucket = 2 }", "did you mean 'buckets'"},
      {"f = { embed = 'a' }", "one of the keys numeric, normalize"}};
  for (const auto& [text, error] : cases) {
    features = text;
    EXPECT_THAT(Compile("'f'"), FailsWith(error));
  }
}

TEST_F(StreamTest, IntegersAreExactOrRefused) {
  dtype = DType::kInt64;
  EXPECT_EQ(ReadCsv("a\n9007199254740993\n3.0\n", "'a'"), "9007199254740993 3;");
  EXPECT_THAT(ReadCsv("a\n1.5\n", "'a'"), HasSubstr("1.5, which is not a whole number"));
  dtype = DType::kUint8;
  EXPECT_THAT(ReadCsv("a\n256\n", "'a'"), HasSubstr("256 does not fit the graph's uint8"));
}

TEST_F(StreamTest, RowsOfAnotherShapeShowBothSides) {
  infeed = "files = '*.npy'\nbatch_size = 1";
  Must(WriteNpy(dir / "1.npy", Tensor::Of<int32_t>({1, 2}, {1, 2})));
  EXPECT_EQ(Read("'value'"), "[1 2];");
  Must(WriteNpy(dir / "2.npy", Tensor::Of<int32_t>({1, 3}, {1, 2, 3})));
  EXPECT_THAT(Read("'value'"), HasSubstr("2.npy: row 1: the batch does not match the first one: "
                                         "its rows had {value [2]}, and this has {value [3]}"));
}

TEST_F(StreamTest, DamagedAndOddExamplesAreBadRows) {
  infeed = "files = 'd'\nbad_rows = 'skip'";
  features = "n = { numeric = 'n', shape = [2] }";
  std::string damaged = ExampleRecord("n", {7, 7});
  damaged[14] ^= 1;
  Put("d", ExampleRecord("n", {1, 2}) + damaged + Frame("\xff") + ExampleRecord("m", {0}) +
               ExampleRecord("n", {9}) + ExampleRecord("n", {3, 4}) + "cut");
  EXPECT_EQ(Read("'n'"), "[1 2][3 4];");
  EXPECT_THAT(Read("'o'"), AllOf(HasSubstr("unknown feature 'o'"), HasSubstr("has 'n'")));
  infeed = "files = 'd'";
  EXPECT_THAT(Read("'n'"), HasSubstr("d: record 2: 31 bytes at offset 31 are damaged"));
}

TEST_F(StreamTest, ReadingResumesAfterAnyBatch) {
  infeed = "files = 'part*'\nbatch_size = 2\nepochs = 2";
  Put("part1.csv", "title\r\nn,s\r\n1,\"a\r\nb\"\r\n2,\r\n\r\n3,c");
  Put("part2", ExampleRecord("n", {4}) + ExampleRecord("n", {5}) + ExampleRecord("n", {6}) +
                   ExampleRecord("n", {7}));
  std::string rest = Read("'n'");
  EXPECT_EQ(rest, "1 2;3 4;5 6;7;1 2;3 4;5 6;7;");
  for (const InputPosition& end : std::vector(ends)) {
    rest.erase(0, rest.find(';') + 1);
    EXPECT_EQ(Read("'n'", end), rest);
  }
  infeed += "\ndrop_remainder = true";
  EXPECT_EQ(Read("'n'"), "1 2;3 4;5 6;1 2;3 4;5 6;");
}

TEST_F(StreamTest, NumbersInNamesSortByValue) {
  infeed = "files = 'part-*.csv'";
  for (const int part : {10, 9, 100, 1})
    Put(absl::StrCat("part-", part, ".csv"), absl::StrCat("n\n", part));
  EXPECT_EQ(Read("'n'"), "1 9 10 100;");
}

}  // namespace
}  // namespace graphtap
