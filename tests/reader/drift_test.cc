#include "graphtap/reader/drift.h"

#include <gtest/gtest.h>

#include "tests/support/simulated_traffic.h"

namespace graphtap {
namespace {

TEST(Drift, ADailyCycleIsNoDriftAndHalfASigmaIsFoundWithinAnHour) {
  SimulatedTraffic traffic(/*columns=*/2, /*rows_in_a_window=*/3000);
  for (int window = 0; window < 3 * SimulatedTraffic::kWindowsInADay; ++window) {
    traffic.AddWindow();
    if (window < 2 * SimulatedTraffic::kWindowsInADay || window % 6 != 0) continue;
    const DriftReport report = traffic.Check();
    EXPECT_TRUE(report.jobs.at(0).has_same_hours);
    EXPECT_FALSE(report.columns.at(0).has_drifted()) << window;
  }
  traffic.Shift(1, 0.5);
  for (int window = 0; window < 6; ++window) traffic.AddWindow();
  DriftReport report = traffic.Check();
  EXPECT_EQ(report.FindEarliest("")->Label(), "x:1");
  EXPECT_NEAR(report.columns[0].distance, 0.2, 0.06);
  EXPECT_FALSE(report.columns.at(1).has_drifted());

  ASSERT_TRUE(AddDriftHistory(traffic.source(), {.now = traffic.now()},
                              {traffic.now() - 7200, traffic.now()}, 2, report.columns)
                  .ok());
  ASSERT_EQ(report.columns[0].history.size(), 2);
  EXPECT_FALSE(report.columns[0].history[0].has_drifted());
  EXPECT_TRUE(report.columns[0].history[1].has_drifted());
}

TEST(Drift, FewRowsNeedALargerDistance) {
  const auto threshold_at = [](int rows) {
    SimulatedTraffic traffic(/*columns=*/1, rows);
    for (int window = 0; window < 18; ++window) traffic.AddWindow();
    return traffic.Check().columns.at(0).threshold;
  };
  EXPECT_GT(threshold_at(50), 1.5 * threshold_at(5000));
}

}  // namespace
}  // namespace graphtap
