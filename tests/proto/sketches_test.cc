#include <algorithm>
#include <functional>
#include <random>

#include <gtest/gtest.h>

#include "graphtap/proto/profile.pb.h"
#include "proto/sketches/column_sketch.h"

namespace graphtap {
namespace {

// Returns how far the rank of any percentile's estimate is from that percentile.
double WorstRankError(QuantileSketch& sketch, std::vector<double> exact) {
  std::ranges::sort(exact);
  double worst = 0;
  for (int percent = 1; percent < 100; ++percent) {
    const std::array rank = {percent / 100.0};
    const auto [first, last] = std::ranges::equal_range(exact, sketch.Quantiles(rank)[0]);
    const auto share = [&](auto place) {
      return static_cast<double>(place - exact.begin()) / static_cast<double>(exact.size());
    };
    worst = std::max({worst, share(first) - rank[0], rank[0] - share(last)});
  }
  return worst;
}

void MergeThroughStorage(ColumnSketch& window, ColumnSketch& merged) {
  proto::ColumnSketch stored;
  window.Store({}, stored);
  merged.Merge(stored);
}

TEST(Sketches, QuantilesAreWithinOnePercentOfRankAlsoAfterAThousandMerges) {
  std::mt19937 random(1);
  const auto normal = [&] { return std::normal_distribution()(random); };
  const std::vector<std::function<double(int)>> shapes = {
      [&](int) { return normal(); },
      [&](int) { return std::exp(4 * normal()); },
      [&](int) { return std::max(normal(), 0.0); },
      [&](int) { return std::round(3 * normal()); },
      [&](int i) { return normal() + (i % 3 == 0 ? 1e6 : 0); },
      [&](int i) { return 1.7e9 + i; },
      [&](int i) { return normal() + 5 * std::sin(i / 1e4); }};
  for (size_t shape = 0; shape < shapes.size(); ++shape) {
    for (const int windows : {1, 1000}) {
      ColumnSketch merged;
      std::vector<double> exact;
      for (int i = 0; i < windows; ++i) {
        ColumnSketch window;
        for (int row = 0; row < (windows == 1 ? 50'000 : 300); ++row)
          window.AddNumber(exact.emplace_back(shapes[shape](static_cast<int>(exact.size()))), 1);
        MergeThroughStorage(window, merged);
      }
      const double error = WorstRankError(merged.numbers, exact);
      RecordProperty("shape" + std::to_string(shape) + "x" + std::to_string(windows),
                     std::to_string(error));
      EXPECT_LT(error, 0.01) << "shape " << shape << " in " << windows << " window(s)";
    }
  }
}

TEST(Sketches, DistinctAndFrequentIdsSurviveMerging) {
  ColumnSketch merged;
  for (int window = 0; window < 20; ++window) {
    ColumnSketch sketch;
    for (int i = 0; i < 1000; ++i) {
      const int id = i % 4 == 0 ? 7 : 1000 * (window + 1) + i;
      sketch.AddInteger(id, id, 1);
    }
    MergeThroughStorage(sketch, merged);
  }
  EXPECT_NEAR(merged.counts.CountDistinct(), 15'001, 3000);
  const ValueCounts::Entry top = merged.counts.Heaviest(1).at(0);
  EXPECT_EQ(top.key, 7);
  EXPECT_LE(top.weight, 5000);
  EXPECT_GE(top.weight + merged.counts.slack(), 5000);
  EXPECT_LT(merged.counts.slack(), 400);
}

TEST(Sketches, NoSingleValueIsStored) {
  ColumnSketch sketch;
  for (int i = 0; i < 40; ++i) sketch.AddInteger(1 << (i % 20), 1 << (i % 20), 1);
  proto::ColumnSketch stored;
  sketch.Store({}, stored);
  EXPECT_EQ(stored.frequent_size(), 0);
  ASSERT_GT(stored.shares_size(), 3);
  for (const double point : stored.points()) EXPECT_NE(std::exp2(std::ilogb(point)), point);
  for (const float point : stored.float_points()) EXPECT_NE(std::exp2(std::ilogb(point)), point);
}

}  // namespace
}  // namespace graphtap
