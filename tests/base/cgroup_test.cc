#include "base/cgroup.h"

#include <filesystem>

#include "tests/support/logs.h"

namespace graphtap {
namespace {

CgroupLimits LimitsOf(const std::string& groups, const std::map<std::string, std::string>& files) {
  const TempDir root;
  const auto write = [&](const std::filesystem::path& path, const std::string& text) {
    Must(LocalFileSystem().CreateDirectories(path.parent_path()));
    Must(WriteFile(LocalFileSystem(), path, text));
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / ("sys/fs/cgroup/" + name), text);
  return ReadCgroupLimits(root.path());
}

TEST(CgroupTest, TheTightestLimitOfAGroupAndItsParentsHolds) {
  EXPECT_THAT(LimitsOf("0::/pod/app\n", {{"pod/cpu.max", "250000 100000\n"},
                                         {"pod/memory.max", "4096\n"},
                                         {"pod/app/cpu.max", "max 100000\n"},
                                         {"pod/app/memory.max", "1024\n"},
                                         {"other/memory.max", "1\n"}}),
              FieldsAre(3, 1024));
}

TEST(CgroupTest, AContainerMaySeeItsOwnVersion1GroupAsTheTopOne) {
  EXPECT_THAT(LimitsOf("4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n",
                       {{"cpu,cpuacct/cpu.cfs_quota_us", "10000\n"},
                        {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                        {"memory/memory.limit_in_bytes", "2048\n"}}),
              FieldsAre(1, 2048));
}

TEST(CgroupTest, EachWayOfSayingNoLimitGivesNone) {
  const auto none = FieldsAre(std::nullopt, std::nullopt);
  EXPECT_THAT(LimitsOf("", {}), none);
  EXPECT_THAT(LimitsOf("0::/\n", {{"cpu.max", "max 100000\n"}, {"memory.max", "max\n"}}), none);
  EXPECT_THAT(LimitsOf("4:memory:/\n1:cpu:/\n",
                       {{"cpu/cpu.cfs_quota_us", "-1\n"},
                        {"cpu/cpu.cfs_period_us", "100000\n"},
                        {"memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
              none);
}

}  // namespace
}  // namespace graphtap
