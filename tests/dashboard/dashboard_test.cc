#include <random>

#include <absl/strings/str_cat.h>

#include "dashboard/log_index.h"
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

TEST(LogIndexTest, ItsCellsStayWithinTheirBudgetAndKeepEverySpike) {
  constexpr int kTags = 400;
  constexpr int64_t kSteps = 1500;
  std::vector<std::string> tags(kTags);
  for (int i = 0; i < kTags; ++i) tags[i] = absl::StrCat("tag ", i);
  LogIndex index;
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

}  // namespace
}  // namespace graphtap
