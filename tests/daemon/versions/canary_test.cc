#include "daemon/versions/canary.h"

#include <random>

#include <gtest/gtest.h>

namespace graphtap {
namespace {

// Returns how many requests the canary had answered when it was rolled back, if it was.
std::optional<int> RollBackAfter(double usual_failure_rate, double own_failure_rate) {
  const CanaryConfig config;
  Canary canary(&config);
  std::mt19937 random(1);
  int answered = 0;
  for (int i = 0; i < 200'000; ++i) {
    const bool is_own = canary.Takes(std::to_string(i));
    answered += is_own ? 1 : 0;
    std::bernoulli_distribution fails(is_own ? own_failure_rate : usual_failure_rate);
    if (canary.Count(is_own, fails(random))) return answered;
  }
  EXPECT_NEAR(answered, 10'000, 400);
  return std::nullopt;
}

TEST(Canary, IsRolledBackOnlyForFailuresOfItsOwn) {
  EXPECT_EQ(RollBackAfter(0, 1), 5);
  EXPECT_LT(RollBackAfter(0, 0.05).value_or(INT_MAX), 400);
  EXPECT_LT(RollBackAfter(0.2, 0.4).value_or(INT_MAX), 400);
  EXPECT_EQ(RollBackAfter(0, 0.002), std::nullopt);
  EXPECT_EQ(RollBackAfter(0.2, 0.2), std::nullopt);
}

}  // namespace
}  // namespace graphtap
