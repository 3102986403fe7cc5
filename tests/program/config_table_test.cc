#include "program/config_table.h"

#include "program/locations.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

TEST(ConfigTableTest, AMisspeltKeyIsReportedBeforeTheKeyThatIsThereforeMissing) {
  ConfigTable table = Must(ConfigTable::Parse("\nlogdr = 'logs'", "c.toml"));
  table.Require("logdir");
  EXPECT_THAT(table.status(), FailsWith("c.toml:1: logdir: is missing"));
  EXPECT_THAT(table.Finish(), FailsWith("c.toml:2: logdr: unknown key; did you mean 'logdir'?"));
}

TEST(ConfigTableTest, ASingleValueCountsAsAListOfOne) {
  ConfigTable table = Must(ConfigTable::Parse("one = 3\ntwo = [3, 4]\nbad = [3, -4]", "c.toml"));
  EXPECT_THAT(table.Integers("one"), ElementsAre(3));
  EXPECT_THAT(table.Integers("two"), ElementsAre(3, 4));
  EXPECT_THAT(table.Integers("bad"), IsEmpty());
  EXPECT_THAT(table.Finish(), FailsWith("c.toml:3: bad: must be whole numbers"));
}

TEST(FindAdminSocketTest, ItReadsOnlyTheKeysThatSayWhereTheSocketIs) {
  const TempDir dir;
  const auto find = [&](absl::string_view config) {
    Must(WriteFile(LocalFileSystem(), dir / "c.toml", config));
    return FindAdminSocket(dir / "c.toml");
  };
  EXPECT_EQ(Must(find("logdir = 'logs'\nmistake = 1")), dir / "logs/.state/c.sock");
  EXPECT_EQ(Must(find("logdir = 'logs'\nstate_directory = 'state'")), dir / "state/c.sock");
  EXPECT_EQ(Must(find("logdir = 'logs'\nadmin_socket = 'a.sock'")), dir / "a.sock");
  EXPECT_THAT(find("logdir ="), FailsWith("--socket finds a daemon without its config"));
}

}  // namespace
}  // namespace graphtap
