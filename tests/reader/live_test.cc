// A follower and a writer on real files.

#include <poll.h>

#include <filesystem>
#include <thread>

#include "graphtap/reader/queries.h"
#include "graphtap/writer/run_writer.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

bool AwaitReadable(const LogReader& reader) {
  pollfd source{reader.descriptor(), POLLIN};
  return poll(&source, 1, 60'000) == 1;
}

void FollowRotations(bool use_inotify) {
  constexpr int kSteps = 2000;
  const TempDir dir;
  const auto reader =
      Must(LogReader::Open(dir.path(), {.follow = true, .use_inotify = use_inotify}));
  const std::jthread writer([&] {
    const auto run = Must(RunWriter::Open(
        dir / "run", {.max_segment_bytes = 150, .write_timeout = absl::Seconds(60)}));
    for (int step = 0; step < kSteps; ++step) Must(run->Append(ScalarEvent(step)));
  });
  std::vector<int64_t> steps;
  while (steps.empty() || steps.back() != kSteps - 1) {
    const Seen seen = Drain(*reader);
    for (const Notice& notice : seen.notices) ADD_FAILURE() << notice.ToString();
    steps.insert(steps.end(), seen.steps.begin(), seen.steps.end());
    ASSERT_TRUE(AwaitReadable(*reader));
  }
  EXPECT_EQ(steps, Steps(0, kSteps));
  EXPECT_GE(EventFiles(LocalFileSystem(), dir / "run").size(), 1000);
}

TEST(LiveTest, SeesEachRecordOnceAndInOrderOverAThousandRotations) { FollowRotations(true); }

TEST(LiveTest, DoesTheSameWithoutInotify) { FollowRotations(false); }

TEST(LiveTest, InotifyWakesItWhenNoPollIsDue) {
  const TempDir dir;
  const FakeClock stopped;
  const auto reader = Must(LogReader::Open(dir.path(), {.follow = true, .clock = &stopped}));
  Drain(*reader);
  for (int step = 0; step < 3; ++step) {
    // The second time round, the directory is new, and often has the old one's inode.
    if (step == 1) std::filesystem::remove_all(dir / "run");
    std::filesystem::create_directories(dir / "run");
    Drain(*reader);
    Must(WriteFile(LocalFileSystem(), dir / "run/a.tfevents", Scalars(step, step + 1),
                   WriteMode::kAppend));
    ASSERT_TRUE(AwaitReadable(*reader));
    EXPECT_THAT(Drain(*reader).steps, ElementsAre(step));
  }
}

TEST(LiveTest, FollowsLinksButNotLoops) {
  const TempDir dir;
  const TempDir elsewhere;
  Must(WriteFile(LocalFileSystem(), elsewhere / "a.tfevents", Scalars(0, 1)));
  std::filesystem::create_directory_symlink(elsewhere.path(), dir / "linked");
  std::filesystem::create_directory_symlink(dir.path(), elsewhere / "back");
  EXPECT_THAT(ReadAll(dir.path()).lines, ElementsAre("linked 0 scalar x 0"));
  for (const std::string& path : {dir.path(), dir.path() + "/"})
    EXPECT_THAT(Must(ListLog(path)).runs, ElementsAre(testing::Field(&LogRun::name, "linked")));
}

}  // namespace
}  // namespace graphtap
