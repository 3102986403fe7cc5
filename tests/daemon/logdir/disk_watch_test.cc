#include "daemon/logdir/disk_watch.h"

#include "base/units.h"
#include "tests/support/matchers.h"

namespace graphtap {
namespace {

// Returns the verdict on a disk of 100 GiB, after samples that are five minutes apart.
std::string JudgeDisk(const std::vector<uint64_t>& free_mib, std::optional<uint64_t> floor = {}) {
  DiskWatch watch(floor);
  absl::Duration now;
  for (const uint64_t mib : free_mib)
    watch.AddSample(now += absl::Minutes(5), mib * kMiB, 100 * kGiB);
  proto::DaemonStatus status;
  watch.Describe(status);
  return status.disk().trouble();
}

TEST(DiskWatchTest, ADiskIsInTroubleIfItIsNearlyFullOrFillsSteadily) {
  EXPECT_EQ(JudgeDisk({5000, 5000, 5000}), "");
  EXPECT_THAT(JudgeDisk({900}), HasSubstr("900"));
  EXPECT_THAT(JudgeDisk({7000, 6000, 5000}), HasSubstr("full in 25m"));
  EXPECT_EQ(JudgeDisk({7000, 6900, 6800}), "");
  EXPECT_EQ(JudgeDisk({50'000, 50'000, 5000}), "") << "one large download";
  EXPECT_EQ(JudgeDisk({7000, 6000, 5000, 5000}), "") << "it has stopped";
}

TEST(DiskWatchTest, ADiskMayFillUpToTheFloorThatRetentionKeeps) {
  EXPECT_EQ(JudgeDisk({2500, 1500, 500}, 500 * kMiB), "");
  EXPECT_NE(JudgeDisk({200}, 500 * kMiB), "");
}

}  // namespace
}  // namespace graphtap
