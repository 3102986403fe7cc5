#include "daemon/work/recent_replies.h"

#include "tests/support/matchers.h"

namespace graphtap {
namespace {

class RecentRepliesTest : public testing::Test {
 protected:
  void Add(int count, Outcome outcome, bool is_slow = false) {
    for (int i = 0; i < count; ++i) replies.Add(now, outcome, is_slow);
  }
  std::string Trouble() const { return replies.FindTrouble(now); }

  RecentReplies replies;
  absl::Duration now = absl::Hours(1);
};

TEST_F(RecentRepliesTest, OnlyTheModelsOwnFailuresCountAndOnlyWhenTheyAreMost) {
  for (const Outcome outcome : {Outcome::kMalformed, Outcome::kRefused, Outcome::kAbandoned})
    Add(100, outcome);
  Add(4, Outcome::kModelError);
  EXPECT_EQ(Trouble(), "");
  Add(1, Outcome::kModelError);
  EXPECT_THAT(Trouble(), HasSubstr("5 of its 5 request(s)"));
  Add(5, Outcome::kOk);
  EXPECT_EQ(Trouble(), "");
}

TEST_F(RecentRepliesTest, OneNanIsTroubleForFiveMinutes) {
  Add(1000, Outcome::kOk);
  Add(1, Outcome::kNonFinite);
  now += absl::Minutes(4);
  EXPECT_THAT(Trouble(), HasSubstr("NaN"));
  now += absl::Minutes(1);
  EXPECT_EQ(Trouble(), "");
  Add(1, Outcome::kOk);
  EXPECT_EQ(Trouble(), "");
}

TEST_F(RecentRepliesTest, OverATenthMustBeSlow) {
  Add(90, Outcome::kOk);
  Add(10, Outcome::kOk, /*is_slow=*/true);
  EXPECT_EQ(Trouble(), "");
  Add(2, Outcome::kAbandoned, /*is_slow=*/true);
  EXPECT_THAT(Trouble(), HasSubstr("slow_after"));
}

}  // namespace
}  // namespace graphtap
