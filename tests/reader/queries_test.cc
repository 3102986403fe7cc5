#include "graphtap/reader/queries.h"

#include "graphtap/writer/run_writer.h"
#include "proto/frame.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

class QueriesTest : public testing::Test {
 protected:
  std::vector<int64_t> Last(size_t count, const Filter& filter = {}) {
    last = Must(ReadLast("logs", count, In(files, {filter})));
    std::vector<int64_t> steps;
    steps.reserve(last.batches.size());
    for (const Batch& batch : last.batches) steps.push_back(batch.values.at(0).step);
    return steps;
  }

  void WriteSegments(int64_t steps) {
    const auto run = Must(RunWriter::Open("logs/run", {.durability = Durability::kBuffered,
                                                       .max_segment_bytes = 10'000,
                                                       .write_timeout = absl::Seconds(60),
                                                       .files = &files}));
    for (int64_t step = 0; step < steps; ++step) Must(run->Append(ScalarEvent(step)));
  }

  MemoryFileSystem files;
  LastValues last;
};

TEST_F(QueriesTest, EachPartOfAFilterApplies) {
  files.Put("logs/a/x.tfevents", Scalars(1, 4));
  files.Put(
      "logs/b/c/x.tfevents",
      Frame(EventBytes("step: 8 typed_record { kind: PRINT node: 'n[0]' text: 'loss is high' }")));
  const auto read = [&](const Filter& filter) {
    return ReadAll("logs", In(files, {filter})).steps;
  };
  EXPECT_THAT(read({.runs = {"b*"}}), ElementsAre(8));
  EXPECT_THAT(read({.tags = {"nothing", "?"}}), ElementsAre(1, 2, 3));
  EXPECT_THAT(read({.nodes = {"n[0]"}}), ElementsAre(8));
  EXPECT_THAT(read({.kinds = {Kind::kPrint}}), ElementsAre(8));
  EXPECT_THAT(read({.min_step = 2, .max_step = 3}), ElementsAre(2, 3));
  EXPECT_THAT(read({.min_wall_time = 1001, .max_wall_time = 1002}), ElementsAre(1, 2));
  EXPECT_THAT(read({.grep = "is (high|low)"}), ElementsAre(8));
  EXPECT_THAT(LogReader::Open("logs", In(files, {{.grep = "("}})),
              FailsWith("bad regular expression"));
}

TEST_F(QueriesTest, TheManifestSkipsSegmentsOutsideARange) {
  WriteSegments(20'000);
  files.bytes_read = 0;
  EXPECT_EQ(ReadAll("logs", In(files, {{.min_step = 5000, .max_step = 5009}})).steps,
            Steps(5000, 5010));
  EXPECT_EQ(Last(2, {.max_wall_time = 1100}), Steps(99, 101));
  EXPECT_LT(files.bytes_read, 100'000);
}

TEST_F(QueriesTest, TheLastValuesCostLittleAndAFollowerGoesOnFromThem) {
  const std::string next = Scalars(50'000, 50'001);
  files.Put("logs/a/x.tfevents", Scalars(0, 50'000) + next.substr(0, 20));
  EXPECT_EQ(Last(3), Steps(49'997, 50'000));
  EXPECT_LT(files.bytes_read, 50'000);
  EXPECT_THAT(last.notices, IsEmpty());

  files.Put("logs/a/x.tfevents", Scalars(0, 50'001));
  const Seen rest = ReadAll("logs", In(files, {.cursor = last.cursor}));
  EXPECT_THAT(rest.steps, ElementsAre(50'000));
  EXPECT_THAT(rest.notices, IsEmpty());
}

TEST_F(QueriesTest, TheLastValuesAndAFollowerGetTheKindsThatTheFirstValuesNamed) {
  const auto value = [](const std::string& tag, const std::string& plugin) {
    return Frame(EventBytes("summary { value { tag: '" + tag + "' tensor { dtype: DT_STRING " +
                            "string_val: 'a' } metadata { plugin_data { plugin_name: '" + plugin +
                            "' } } } }"));
  };
  files.Put("logs/1.tfevents",
            value("picture", "images") + value("sound", "audio") + Scalars(0, 50'000));
  files.Put("logs/2.tfevents", Scalars(0, 1000) + value("picture", ""));
  Last(2, {.kinds = {Kind::kImage}});
  EXPECT_THAT(last.batches, SizeIs(2));

  Last(0);
  files.bytes_read = 0;
  files.Append("logs/2.tfevents", value("picture", "") + value("sound", ""));
  EXPECT_THAT(ReadAll("logs", In(files, {.cursor = last.cursor})).lines,
              ElementsAre(". 0 image picture ", ". 0 audio sound "));
  EXPECT_LT(files.bytes_read, files.Get("logs/1.tfevents").size() / 2);
}

TEST_F(QueriesTest, TheLastValuesSpanSegmentsAndRuns) {
  WriteSegments(2000);
  files.Put("logs/other/x.tfevents", Scalars(1998, 1999));
  EXPECT_THAT(Last(4), ElementsAre(1997, 1998, 1998, 1999));
  EXPECT_EQ(Last(1500, {.runs = {"run"}}), Steps(500, 2000));
  EXPECT_THAT(Last(0), IsEmpty());
  EXPECT_THAT(ReadAll("logs", In(files, {.cursor = last.cursor})).steps, IsEmpty());
}

TEST_F(QueriesTest, FramesInsideAPayloadAreNotTakenForTheLastValues) {
  const std::string inner = Scalars(100, 2000);
  files.Put("logs/x.tfevents", Scalars(1, 2) +
                                   Frame("\x10\x02\x22" +
                                         std::string{static_cast<char>(inner.size() | 0x80),
                                                     static_cast<char>(inner.size() >> 7 | 0x80),
                                                     static_cast<char>(inner.size() >> 14)} +
                                         inner) +
                                   Scalars(3, 4));
  EXPECT_THAT(Last(3), ElementsAre(1, 2, 3));
}

TEST_F(QueriesTest, TheLastValuesMayBeInAnyWritersFile) {
  files.Put("logs/a.tfevents", Scalars(50, 60));
  files.Put("logs/b.tfevents", Scalars(1, 10));
  EXPECT_THAT(Last(2), ElementsAre(58, 59));
}

TEST_F(QueriesTest, DamageNearTheEndDoesNotMakeItReadEverything) {
  files.Put("logs/a.tfevents", Scalars(0, 50'000) + "damage" + Scalars(50'000, 50'010));
  EXPECT_EQ(Last(3), Steps(50'007, 50'010));
  EXPECT_LT(files.bytes_read, 100'000);
}

TEST_F(QueriesTest, MergesManyRunsByTime) {
  constexpr int kRuns = 100;
  for (int run = 0; run < kRuns; ++run) {
    std::string frames;
    for (int step = run; step < 200 * kRuns; step += kRuns) frames += Scalars(step, step + 1);
    files.Put("logs/" + std::to_string(run) + "/x.tfevents", frames);
  }
  std::vector<int64_t> steps;
  const auto add = [&](const Batch&, const Value& value) {
    return steps.emplace_back(value.step) >= 0;
  };
  Must(ReadByTime(Must(ListLog("logs", In(files))).runs, In(files), add,
                  [](const Notice& notice) { FAIL() << notice.message; }));
  EXPECT_EQ(steps, Steps(0, 200 * kRuns));
}

TEST_F(QueriesTest, AnEmptyPathSaysWhatWasLookedFor) {
  files.Put("logs/notes.txt", "");
  EXPECT_THAT(ListLog("logs", In(files)), FailsWith("\"tfevents\" in its name"));
  EXPECT_THAT(ListLog("nowhere", In(files)), FailsWith("nowhere"));
}

}  // namespace
}  // namespace graphtap
