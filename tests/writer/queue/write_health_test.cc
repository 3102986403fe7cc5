#include "writer/queue/write_health.h"

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

TEST(WriteHealthTest, TheStateFollowsTheStatus) {
  WriteHealth health(nullptr);
  EXPECT_EQ(health.state(), WriteHealth::State::kHealthy);
  health.Set(absl::DeadlineExceededError("slow"));
  EXPECT_EQ(health.state(), WriteHealth::State::kStalled);
  health.Set(absl::ResourceExhaustedError("full"));
  EXPECT_EQ(health.state(), WriteHealth::State::kFailing);
  health.Set(absl::OkStatus());
  EXPECT_EQ(health.state(), WriteHealth::State::kHealthy);
}

TEST(WriteHealthTest, AFailureThatRecursIsReportedOnce) {
  std::vector<std::string> reports;
  WriteHealth health([&](const absl::Status& status) { reports.push_back(status.ToString()); });
  EXPECT_FALSE(health.Set(absl::OkStatus()));
  EXPECT_TRUE(health.Set(absl::ResourceExhaustedError("full")));
  EXPECT_FALSE(health.Set(absl::ResourceExhaustedError("still full")));
  EXPECT_THAT(health.status(), FailsWith("still full"));
  EXPECT_TRUE(health.Set(absl::OkStatus()));
  EXPECT_THAT(reports, ElementsAre("RESOURCE_EXHAUSTED: full", "OK"));
}

}  // namespace
}  // namespace graphtap
