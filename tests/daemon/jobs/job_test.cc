#include "daemon/jobs/job.h"

#include "graphtap/proto/admin.pb.h"
#include "tests/daemon/job_fixture.h"

namespace graphtap {
namespace {

constexpr absl::Duration kGracePeriod = absl::Minutes(1);

class JobTest : public JobFixture {
 protected:
  // With `loads` false, the job starts with no model, as it does after a crash.
  void Start(const std::string& settings, const LastExit& exit = {}, bool loads = true) {
    const Config config = ConfigOf(JobText("a", settings));
    job = Must(Job::Open("a", config, config.writer.ToOptions(), services));
    Deployment deployment{std::make_shared<VersionSet>(config.jobs[0])};
    if (loads) deployment.changes = deployment.versions->Refresh(services);
    job->AccountForLastExit(exit);
    job->Deploy(deployment, kGracePeriod);
  }

  FakeExchange::Reply Ask(const VersionChoice& choice = {}) {
    FakeRequest fake = MakeFakeRequest("id", {1});
    job->Submit(std::move(fake.request), choice);
    return fake.reply.get();
  }

  void PollAfter(absl::Duration time) {
    Advance(time);
    job->Poll(kGracePeriod);
  }

  proto::JobStatus Status() const {
    proto::JobStatus status;
    job->Describe(status);
    return status;
  }

  void TearDown() override { EXPECT_EQ(job->Close(kGracePeriod), absl::OkStatus()); }

  std::unique_ptr<Job> job;
};

TEST_F(JobTest, StepsKeepToTheirScheduleAndEndAtTheirCount) {
  Start(kStepsHourly + std::string("steps = 3\n"));
  for (uint64_t steps = 1; steps < 3; ++steps) {
    WaitUntil([&] { return Status().steps() == steps; });
    EXPECT_FALSE(job->has_ended());
    Advance(absl::Hours(1));
  }
  WaitUntil([&] { return job->has_ended(); });
  EXPECT_EQ(Status().state(), "finished");
  EXPECT_THAT(Recorded("two"), SizeIs(3));
}

TEST_F(JobTest, APausedJobRefusesRequestsUntilItResumes) {
  Start(kServes);
  job->SetPaused(true);
  EXPECT_EQ(Status().state(), "paused");
  EXPECT_THAT(Ask(), FailsWith("UNAVAILABLE: The model is paused"));
  job->SetPaused(false);
  EXPECT_THAT(Must(Ask()), ElementsAre(2));
}

TEST_F(JobTest, ANewVersionReplacesTheOldOnlyOnceItLoads) {
  Start(kServes);
  AddVersion(2, "not a graph");
  PollAfter(absl::Seconds(1));
  EXPECT_THAT(Status().versions(), ElementsAre(1));
  EXPECT_EQ(Status().trouble(), "its newest version, 2, does not load");
  EXPECT_THAT(Must(Ask()), ElementsAre(2));
  AddVersion(2);
  PollAfter(absl::Seconds(1));
  EXPECT_THAT(Status().versions(), ElementsAre(2));
  EXPECT_THAT(Ask({.number = 1}), FailsWith("Specific(a, 1)"));
}

TEST_F(JobTest, AVersionThatFailsIsTriedEverLessOften) {
  AddVersion(1, "not a graph");
  VersionSet versions(ConfigOf(JobText("a", kServes)).jobs[0]);
  std::vector<int> seconds_of_tries;
  for (int second = 0; second < 20; ++second) {
    if (!versions.Refresh(services).errors.empty()) seconds_of_tries.push_back(second);
    Advance(absl::Seconds(1));
  }
  EXPECT_THAT(seconds_of_tries, ElementsAre(0, 2, 6, 14));
  Start(kServes);
  EXPECT_EQ(Status().trouble(), "its model does not load");
}

TEST_F(JobTest, AJobThatCrashedTheDaemonWaitsBeforeItLoads) {
  Start(kServes,
        {.was_unclean = true,
         .signal = SIGSEGV,
         .in_flight = {{Activity::kRunningRequest, "a", "r1"}},
         .crash_counts = {{"a", 3}}},
        /*loads=*/false);
  EXPECT_THAT(Recorded("r1: the daemon died of SIGSEGV while this request was running"), SizeIs(1));
  PollAfter(absl::Seconds(59));
  EXPECT_EQ(Status().trouble(), "it took the daemon down 3 times, and starts again in 1s");
  EXPECT_THAT(Ask(), FailsWith("backing off after a crash"));
  PollAfter(absl::Seconds(1));
  EXPECT_EQ(Status().state(), "running");
  EXPECT_THAT(Must(Ask()), ElementsAre(2));
}

TEST_F(JobTest, ATapExpires) {
  Start(kServes);
  Must(job->AddTap({.tensor = "y"}, absl::Minutes(1)));
  PollAfter(absl::Seconds(59));
  EXPECT_THAT(Status().taps(), ElementsAre(HasSubstr("for 1s")));
  Must(Ask());
  const size_t tapped = Recorded(" y/").size();
  EXPECT_GT(tapped, 0);
  PollAfter(absl::Seconds(1));
  EXPECT_THAT(Status().taps(), IsEmpty());
  Must(Ask());
  EXPECT_THAT(Recorded(" y/"), SizeIs(tapped));
}

}  // namespace
}  // namespace graphtap
