#include "daemon/jobs/supervisor.h"

#include "graphtap/proto/admin.pb.h"
#include "tests/daemon/job_fixture.h"

namespace graphtap {
namespace {

class SupervisorTest : public DaemonFixture {
 protected:
  absl::Status Start(const std::string& config, bool retries_loads = false) {
    supervisor = std::make_unique<Supervisor>(
        ConfigOf(config),
        Supervisor::Options{retries_loads, [] {}, [](const auto& action) { action(); }, &clock});
    return supervisor->Start();
  }

  std::shared_ptr<const VersionSet> VersionsOf(const std::string& job) {
    return Must(supervisor->Find(job))->versions();
  }

  void TearDown() override { EXPECT_EQ(supervisor->Close(), absl::OkStatus()); }

  std::unique_ptr<Supervisor> supervisor;
};

TEST_F(SupervisorTest, AModelThatDoesNotLoadStopsTheStartAndLeavesNoFile) {
  AddVersion(1, "not a graph");
  EXPECT_THAT(Start(JobText("a", kServes)), FailsWith("c.toml:3: job 'a': version 1"));
  EXPECT_THAT(LocalFileSystem().Stat(dir / "logs"), FailsWith("NOT_FOUND"));
}

TEST_F(SupervisorTest, WithRetriesItStartsAndCanServeOnceTheModelLoads) {
  AddVersion(1, "not a graph");
  Must(Start(JobText("a", kServes), /*retries_loads=*/true));
  EXPECT_FALSE(supervisor->can_serve());
  AddVersion(1);
  supervisor->Poll();
  EXPECT_TRUE(supervisor->can_serve());
}

TEST_F(SupervisorTest, AReloadTouchesOnlyTheJobsThatChanged) {
  Must(Start(JobText("same", kServes) + JobText("changed", kServes) + JobText("gone", kServes)));
  const auto same = VersionsOf("same");
  const auto changed = VersionsOf("changed");
  EXPECT_EQ(Must(supervisor->Reload(ConfigOf(JobText("same", kServes) + JobText("new", kServes) +
                                             JobText("changed", kStepsHourly)))),
            "1 job(s) added, 1 changed, 1 removed and 1 left alone");
  EXPECT_EQ(VersionsOf("same"), same);
  EXPECT_NE(VersionsOf("changed"), changed);
  EXPECT_THAT(supervisor->Find("gone"), FailsWith("NOT_FOUND"));
  EXPECT_EQ(RunWriter::CheckUnlocked(dir / "logs/gone"), absl::OkStatus());
}

TEST_F(SupervisorTest, AReloadThatFailsChangesNothing) {
  Must(Start(JobText("a", kServes)));
  const auto before = VersionsOf("a");
  const std::string bad_job = JobText("b", "every = '1h'\nfetch = 'absent'\n");
  EXPECT_THAT(supervisor->Reload(ConfigOf(JobText("a", kStepsHourly) + bad_job)),
              FailsWith("job 'b'"));
  EXPECT_EQ(VersionsOf("a"), before);
  EXPECT_THAT(LocalFileSystem().Stat(dir / "logs/b"), FailsWith("NOT_FOUND"));
}

TEST_F(SupervisorTest, WorkThatOutlastsStuckAfterIsNamed) {
  Must(Start("stuck_after = '10s'\n" + JobText("a", kServes)));
  std::vector<std::string> verdicts;
  const auto take_long = [&] {
    for (const int seconds : {10, 1}) {
      clock.Advance(absl::Seconds(seconds));
      verdicts.push_back(supervisor->FindStuckWork());
    }
    return absl::OkStatus();
  };
  FakeRequest fake = MakeFakeRequest("id", {1}, {.on_parse = take_long});
  Must(supervisor->Find("a"))->Submit(std::move(fake.request), {});
  Must(fake.reply.get());
  EXPECT_THAT(verdicts, ElementsAre("", HasSubstr("job a has been in one load or step")));
  EXPECT_EQ(supervisor->FindStuckWork(), "");
}

TEST_F(SupervisorTest, ARestartRunsAFinishedJobAgain) {
  Must(Start(JobText("a", kStepsHourly + std::string("steps = 1\n"))));
  WaitUntil([&] { return supervisor->has_every_job_ended(); });
  Must(supervisor->Restart("a"));
  WaitUntil([&] { return supervisor->has_every_job_ended(); });
  EXPECT_THAT(Recorded("two"), SizeIs(2));
}

}  // namespace
}  // namespace graphtap
