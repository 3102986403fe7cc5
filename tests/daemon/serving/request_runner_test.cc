#include "daemon/serving/request_runner.h"

#include <cmath>

#include "tests/daemon/job_fixture.h"

namespace graphtap {
namespace {

class RequestRunnerTest : public ServingFixture {
 protected:
  void Add(const std::string& id, std::vector<float> values, FakeExchange::Hooks hooks = {}) {
    FakeRequest fake = Arrive(id, std::move(values), std::move(hooks));
    replies[id] = fake.reply;
    waiting.push_back(std::move(fake.request));
  }

  // Returns the ids that each call of RunNext() finished, as in "ab c".
  std::string RunAll() {
    RequestRunner runner(context.get(), &cancelled);
    runner.Start(std::exchange(waiting, {}));
    std::string groups;
    for (FinishedRequests done = runner.RunNext(); !done.requests.empty();
         done = runner.RunNext()) {
      Must(context->run->Acknowledge(done.receipt));
      if (!groups.empty()) groups += " ";
      for (const auto& request : done.requests) {
        groups += request->id;
        request->exchange->Finish(request->status, request->id);
      }
    }
    return groups;
  }

  std::atomic<bool> cancelled = false;
  Requests waiting;
  std::map<std::string, std::shared_future<FakeExchange::Reply>> replies;
};

TEST_F(RequestRunnerTest, RequestsShareAStepUpToTheBatchSizeAndGetTheirOwnRows) {
  Load("max_batch_size = 3\n");
  Add("a", {1, 2});
  Add("b", {3, 4});
  Add("c", {5});
  EXPECT_EQ(RunAll(), "ac b");
  EXPECT_THAT(Must(replies["a"].get()), ElementsAre(2, 4));
  EXPECT_THAT(Must(replies["b"].get()), ElementsAre(6, 8));
  EXPECT_THAT(Must(replies["c"].get()), ElementsAre(10));
  EXPECT_THAT(Recorded("print"), ElementsAre(HasSubstr("[1 2 5]"), HasSubstr("[3 4]")));
}

TEST_F(RequestRunnerTest, ABatchThatFailsRunsAgainOneByOneAndPrintsNothingTwice) {
  Load("max_batch_size = 3\n");
  Add("a", {1});
  Add("b", {NAN});
  Add("c", {3});
  EXPECT_EQ(RunAll(), "a b c");
  EXPECT_THAT(Must(replies["a"].get()), ElementsAre(2));
  EXPECT_THAT(replies["b"].get(), FailsWith("NaN"));
  EXPECT_THAT(Must(replies["c"].get()), ElementsAre(6));
  EXPECT_THAT(Recorded(" print print"),
              ElementsAre(HasSubstr("[1]"), HasSubstr("[nan]"), HasSubstr("[3]")));
}

TEST_F(RequestRunnerTest, OnlyTheCallerSeesTheValuesInADecodingError) {
  Load("");
  Add("a", {1});
  Add("b", {1},
      {.on_parse = [] { return absl::InvalidArgumentError("no input " + Named("secret")); }});
  EXPECT_EQ(RunAll(), "b a");
  EXPECT_THAT(replies["b"].get(), FailsWith(R"(INVALID_ARGUMENT: no input named "secret")"));
  EXPECT_THAT(Recorded("secret"), IsEmpty());
  EXPECT_THAT(Recorded("no input of that name"), SizeIs(1));
}

TEST_F(RequestRunnerTest, ACallerThatHasGoneOrRunOutOfTimeGetsNoStep) {
  Load("");
  const std::atomic<bool> has_gone = true;
  Add("a", {1});
  Add("b", {1});
  Add("c", {1});
  Add("d", {1}, {.call = {.max_queue_time = absl::Seconds(1)}});
  waiting[0]->abandoned = &has_gone;
  waiting[1]->callers_timeout = absl::Seconds(1);
  // This one gave up at its deadline, a moment before our clock says that it is due.
  waiting[2]->abandoned = &has_gone;
  waiting[2]->callers_timeout = absl::Milliseconds(2005);
  clock.Advance(absl::Seconds(2));
  EXPECT_EQ(RunAll(), "abcd");
  EXPECT_THAT(replies["a"].get(), FailsWith("CANCELLED: The caller cancelled"));
  EXPECT_THAT(replies["b"].get(), FailsWith("DEADLINE_EXCEEDED: The caller's deadline of 1s"));
  EXPECT_THAT(replies["c"].get(), FailsWith("DEADLINE_EXCEEDED"));
  EXPECT_THAT(replies["d"].get(), FailsWith("UNAVAILABLE: The request's timeout passed"));
  EXPECT_THAT(Recorded(" print print"), IsEmpty());
  EXPECT_EQ(context->tally.counts().failures_in_a_row, 0);
  const Filter abandoned{.statuses = {{.outcome = Outcome::kAbandoned}}};
  EXPECT_THAT(ReadAll(dir / "logs", {abandoned}).steps, ElementsAre(0, 1, 2));
}

TEST_F(RequestRunnerTest, TheTimeoutCountsFromArrival) {
  Load("request_timeout = '10s'\n");
  Add("a", {1});
  clock.Advance(absl::Seconds(1));
  const auto parse_slowly = [&] {
    clock.Advance(absl::Seconds(1));
    return absl::OkStatus();
  };
  Add("b", {1}, {.on_parse = parse_slowly});
  clock.Advance(absl::Seconds(1));
  Add("c", {1});
  clock.Advance(absl::Seconds(8));
  EXPECT_EQ(RunAll(), "a b c");
  EXPECT_THAT(replies["a"].get(), FailsWith("all of its request_timeout in the queue"));
  EXPECT_THAT(replies["b"].get(), FailsWith("longer than its request_timeout of 10s"));
  EXPECT_THAT(Must(replies["c"].get()), ElementsAre(2));
}

TEST_F(RequestRunnerTest, OnlyFailuresThatAreNotTheCallersCountAgainstTheJob) {
  Load("");
  Add("a", {NAN});
  RunAll();
  EXPECT_EQ(context->tally.counts().failures, 1);
  EXPECT_EQ(context->tally.counts().failures_in_a_row, 0);
  Add("b", {1}, {.on_encode = [] { return absl::InternalError("broken"); }});
  RunAll();
  EXPECT_EQ(context->tally.counts().failures, 2);
  EXPECT_EQ(context->tally.counts().failures_in_a_row, 1);
}

TEST_F(RequestRunnerTest, ACancelledRunnerFailsRequestsWithoutRunningThem) {
  Load("");
  cancelled = true;
  Add("a", {1});
  RunAll();
  EXPECT_THAT(replies["a"].get(), FailsWith("UNAVAILABLE: The server is stopping"));
  EXPECT_THAT(Recorded("print"), IsEmpty());
}

}  // namespace
}  // namespace graphtap
