#include <random>

#include <absl/strings/str_cat.h>

#include "proto/frame.h"
#include "reader/index/index_data.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

TEST(OutlineTest, EachCellHasTheExtremesOfItsPointsInWhateverOrderTheyCame) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    std::mt19937_64 random(seed);
    std::multimap<int64_t, double> points;
    Outline outline;
    for (int i = 0; i < 500; ++i) {
      // From a few places that repeat, to the whole of int64.
      const int64_t place = static_cast<int64_t>(random()) >> (3 * seed);
      const double value = random() % 50 == 0 ? NAN : static_cast<double>(random() % 1000);
      points.emplace(place, value);
      outline.Add(Cell::Of(place, place, 0, value));
      outline.Shrink(16);
    }
    std::map<int64_t, std::tuple<double, double, uint32_t>> expected;
    for (const auto& [place, value] : points) {
      auto& [min, max, nonfinite] =
          expected.try_emplace(place >> outline.shift(), HUGE_VAL, -HUGE_VAL, 0).first->second;
      min = std::fmin(min, value);
      max = std::fmax(max, value);
      nonfinite += std::isnan(value) ? 1 : 0;
    }
    ASSERT_EQ(outline.cells().size(), expected.size());
    EXPECT_LE(expected.size(), 16);
    EXPECT_EQ(outline.CountPoints(), points.size());
    for (const Cell& cell : outline.cells())
      EXPECT_EQ(std::tuple(cell.min, cell.max, cell.nonfinite), expected.at(cell.index));
  }
}

TEST(IndexDataTest, ItsCellsStayWithinTheirBudgetAndKeepEverySpike) {
  constexpr int kTags = 400;
  constexpr int64_t kSteps = 1500;
  std::vector<std::string> tags(kTags);
  for (int i = 0; i < kTags; ++i) tags[i] = absl::StrCat("tag ", i);
  IndexData index;
  Batch batch;
  batch.run = "run";
  batch.file = "run/file";
  for (int64_t step = 0; step < kSteps; ++step) {
    batch.records.records = {{static_cast<uint64_t>(step) * 100, "payload"}};
    batch.values.assign(
        kTags, {.wall_time = static_cast<double>(step), .step = step, .kind = Kind::kScalar});
    for (int i = 0; i < kTags; ++i) batch.values[i].tag = tags[i];
    if (step < kTags) batch.values[step].scalar = 7;
    index.Add(batch);
  }
  size_t cells = 0;
  for (const auto& [tag, series] : index.runs["run"].series.entries()) {
    for (const Outline& outline : series.outlines) {
      cells += outline.cells().size();
      EXPECT_EQ(outline.CountPoints(), kSteps) << tag;
      EXPECT_EQ(std::ranges::count(outline.cells(), 7, &Cell::max), 1) << tag;
    }
  }
  EXPECT_THAT(cells, AllOf(testing::Gt(100'000), testing::Le(384'000)));
}

class LogIndexTest : public testing::Test {
 protected:
  void Load() {
    const auto reader = Must(LogReader::Open("logs", In(files)));
    for (Batch batch; reader->Next(batch);) index.Add(batch);
  }

  Chart ChartOf(const ChartQuery& query) {
    return Must(index.PrepareChart(query)->Run("logs", files));
  }

  // Returns the steps of all the pages of a query.
  std::vector<int64_t> StepsOf(EventQuery query) {
    std::vector<int64_t> steps;
    do {
      const EventPage page = Must(index.PrepareEvents(query)->Run("logs", files));
      for (const Batch& event : page.events) steps.push_back(event.values.at(0).step);
      query.after.reset();
      if (page.next) query.after = Must(EventPosition::Parse(page.next->ToCursor()));
    } while (query.after);
    return steps;
  }

  MemoryFileSystem files;
  LogIndex index;
};

TEST_F(LogIndexTest, AChartReadsTheFilesOnlyWhereTheOutlineIsTooCoarse) {
  files.Put("logs/run/a.tfevents", Scalars(0, 10'000));
  Load();
  files.bytes_read = 0;
  const Chart whole = ChartOf({.tag = "x", .width = 100});
  EXPECT_EQ(files.bytes_read, 0);
  EXPECT_EQ(whole.bucket_width, 64);
  EXPECT_FALSE(whole.series.at(0).is_exact);
  EXPECT_EQ(whole.series[0].points.at(1).min.nearest, 64);
  EXPECT_EQ(whole.series[0].points[1].max.nearest, 127);

  const Chart part = ChartOf({.tag = "x", .range = {5001, 5003}});
  EXPECT_GT(files.bytes_read, 0);
  EXPECT_TRUE(part.series.at(0).is_exact);
  const auto at = [](int64_t step) { return Field(&ChartPoint::step, step); };
  EXPECT_THAT(part.series[0].points, ElementsAre(at(5001), at(5002), at(5003)));
  EXPECT_THAT(index.PrepareChart({.tag = "x", .width = 0})->Run("logs", files), FailsWith("width"));
}

TEST_F(LogIndexTest, APreparedQueryOutlivesItsIndex) {
  files.Put("logs/run/a.tfevents", Scalars(0, 3));
  Load();
  const auto chart = index.PrepareChart({.tag = "x"});
  const auto events = index.PrepareEvents({});
  index = LogIndex();
  EXPECT_THAT(Must(chart->Run("logs", files)).series.at(0).points, SizeIs(3));
  EXPECT_EQ(Must(events->Run("logs", files)).events.size(), 3);
}

TEST_F(LogIndexTest, PagesGiveEachValueOnceInOrderOfTimeAcrossRuns) {
  files.Put("logs/a/a.tfevents", Scalars(0, 10) + Scalars(20, 30));
  files.Put("logs/b/a.tfevents", Scalars(10, 20));
  Load();
  EXPECT_EQ(StepsOf({.limit = 7}), Steps(0, 30));
  EXPECT_THAT(
      StepsOf({.filter = {.min_step = 19, .max_step = 21}, .is_newest_first = true, .limit = 2}),
      ElementsAre(21, 20, 19));
}

TEST_F(LogIndexTest, ListsOnlyTheTagsThatChanged) {
  files.Put("logs/a/a.tfevents", Scalars(0, 10));
  Load();
  const uint64_t version = index.status().version;
  EXPECT_THAT(index.ListTagsChangedSince(version), IsEmpty());
  files.RemoveTree("logs/a");
  files.Put("logs/b/a.tfevents", Scalars(5, 7));
  Load();
  EXPECT_THAT(index.ListTagsChangedSince(version),
              ElementsAre(AllOf(Field(&TagSummary::run, "b"), Field(&TagSummary::last_step, 6))));
  EXPECT_THAT(index.SampleSteps("a", "x", 3), ElementsAre(0, 5, 9));
}

TEST_F(LogIndexTest, CountsMarksAndSearchesShareOneDefinitionOfAFailure) {
  const std::vector<std::pair<std::string, bool>> records = {
      {"kind: PRINT node: 'n' stream: 'log(error)' text: 'error'", false},
      {"kind: ASSERT node: 'n'", true},
      {"kind: NUMERICS node: 'n'", true},
      {"kind: ERROR text: 'no'", true},
      {"kind: BLACK_BOX", false},
      {"kind: REQUEST request { http_status: 200 }", false},
      {"kind: REQUEST text: 'ragged' request { http_status: 400 }", true},
      {"kind: REQUEST request { http_status: 504 }", true},
      {"kind: LOSS dropped: 3", true},
      {"kind: LOSS dropped: 3 node: 'rate_limited'", false},
      {"kind: NOTE stream: 'unclean_exit'", true}};
  std::string bytes = Scalars(0, 1) + Frame(EventBytes("summary { value { tag: 'error' } }"));
  std::vector<int64_t> expected;
  for (int64_t step = 0; step < std::ssize(records); ++step) {
    bytes += Frame(
        EventBytes(absl::StrCat("step: ", step, " typed_record { ", records[step].first, " }")));
    if (records[step].second) expected.push_back(step);
  }
  files.Put("logs/run/a.tfevents", bytes);
  Load();
  EXPECT_EQ(StepsOf({.filter = {.only_failures = true}}), expected);
  EXPECT_EQ(index.ListRuns().at(0).failures, expected.size());
  const Chart chart = ChartOf({.tag = "x"});
  std::vector<int64_t> marked;
  for (const ChartPoint& mark : chart.series.at(0).failures) marked.push_back(mark.step);
  EXPECT_EQ(marked, expected);
}

}  // namespace
}  // namespace graphtap
