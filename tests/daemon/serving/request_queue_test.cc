#include "daemon/serving/request_queue.h"

#include "tests/daemon/job_fixture.h"

namespace graphtap {
namespace {

using Reply = std::shared_future<FakeExchange::Reply>;

// Holds a worker inside a request, until the test opens it.
class Gate {
 public:
  FakeExchange::Hooks Hooks() {
    return {.on_parse = [this] {
      entered_.set_value();
      opened_.get_future().wait();
      return absl::OkStatus();
    }};
  }
  void AwaitEntry() { entered_.get_future().wait(); }
  void Open() { opened_.set_value(); }

 private:
  std::promise<void> entered_;
  std::promise<void> opened_;
};

// The clock stands still, so a request takes no time, and counts as cheap.
class RequestQueueTest : public ServingFixture {
 protected:
  void Open(const std::string& settings, int workers = 1) {
    services.post_to_loop = [this](std::function<void()> action) {
      ++posts;
      if (!holds_posts) return action();
      posted.push_back(std::move(action));
    };
    Load(settings);
    queue = std::make_unique<RequestQueue>(context.get(), workers);
  }

  Reply Submit(float value, FakeExchange::Hooks hooks = {}) {
    FakeRequest fake = Arrive(absl::StrCat("id", value), {value}, std::move(hooks));
    queue->Submit(std::move(fake.request));
    return fake.reply;
  }

  // The queue posts a wake-up only once it knows that requests are cheap.
  void BecomeCheap() {
    while (posts == 0) {
      Submit(0).wait();
      ASSERT_TRUE(queue->AwaitIdle(absl::Minutes(1)));
    }
  }

  void TearDown() override { EXPECT_TRUE(queue->AwaitIdle(absl::Minutes(1))); }

  std::atomic<int> posts = 0;
  std::atomic<bool> holds_posts = false;
  std::vector<std::function<void()>> posted;
  std::unique_ptr<RequestQueue> queue;
};

TEST_F(RequestQueueTest, ARequestIsOnRecordBeforeItsReplyIsSent) {
  Open("");
  for (int i = 1; i <= 20; ++i) {
    EXPECT_THAT(Must(Submit(static_cast<float>(i)).get()), ElementsAre(2 * i));
    ASSERT_THAT(Recorded(" request "), SizeIs(i));
  }
}

TEST_F(RequestQueueTest, ARequestThatFindsTheQueueFullIsRefusedAndRecorded) {
  Open("max_queued_requests = 2\n");
  Gate gate;
  const Reply running = Submit(1, gate.Hooks());
  gate.AwaitEntry();
  const std::array waiting = {Submit(2), Submit(3)};
  EXPECT_THAT(Submit(4).get(), FailsWith("RESOURCE_EXHAUSTED: The model is overloaded"));
  EXPECT_THAT(Recorded("overloaded"), SizeIs(1));
  EXPECT_EQ(queue->queued(), 2);
  EXPECT_FALSE(queue->AwaitIdle(absl::ZeroDuration()));
  gate.Open();
  EXPECT_THAT(Must(waiting[1].get()), ElementsAre(6));
  EXPECT_EQ(context->tally.counts().refusals, 1);
}

TEST_F(RequestQueueTest, ABatchRunsWhenItIsFullOrItsWaitIsOver) {
  Open("max_batch_size = 3\nbatch_wait = '1s'\n");
  const std::array full = {Submit(1), Submit(2), Submit(3)};
  EXPECT_THAT(Must(full[2].get()), ElementsAre(6));
  const Reply first = Submit(4);
  Advance(absl::Milliseconds(999));
  const Reply second = Submit(5);
  Advance(absl::Milliseconds(1));
  EXPECT_THAT(Must(second.get()), ElementsAre(10));
  EXPECT_THAT(Recorded("print"), ElementsAre(HasSubstr("[1 2 3]"), HasSubstr("[4 5]")));
}

TEST_F(RequestQueueTest, CheapRequestsThatArriveTogetherShareOneWakeUp) {
  Open("");
  BecomeCheap();
  holds_posts = true;
  const std::array replies = {Submit(1), Submit(2), Submit(3)};
  ASSERT_THAT(posted, SizeIs(1));
  EXPECT_FALSE(queue->AwaitIdle(absl::ZeroDuration()));
  holds_posts = false;
  posted[0]();
  EXPECT_THAT(Must(replies[2].get()), ElementsAre(6));
}

TEST_F(RequestQueueTest, RepliesThatShareAWriteReachTheLoopTogether) {
  Open("max_batch_size = 3\nbatch_wait = '1s'\n");
  holds_posts = true;
  const std::array replies = {Submit(1), Submit(2), Submit(3)};
  ASSERT_TRUE(queue->AwaitIdle(absl::Minutes(1)));
  ASSERT_THAT(Recorded(" request "), SizeIs(3));
  ASSERT_THAT(posted, SizeIs(1));
  posted[0]();
  for (int i = 0; i < 3; ++i) EXPECT_THAT(Must(replies.at(i).get()), ElementsAre(2 * (i + 1)));
}

TEST_F(RequestQueueTest, ARequestThatTurnsOutSlowDelaysTheNextOnlyBriefly) {
  Open("", /*workers=*/2);
  BecomeCheap();
  Gate gate;
  const Reply slow = Submit(1, gate.Hooks());
  gate.AwaitEntry();
  const Reply next = Submit(2);
  Advance(kMaxWaitForBusyWorker);
  EXPECT_THAT(Must(next.get()), ElementsAre(4));
  gate.Open();
  EXPECT_THAT(Must(slow.get()), ElementsAre(2));
}

TEST_F(RequestQueueTest, CancellingAnswersTheRequestsThatWait) {
  Open("");
  Gate gate;
  const Reply running = Submit(1, gate.Hooks());
  gate.AwaitEntry();
  const Reply waiting = Submit(2);
  queue->Cancel();
  gate.Open();
  running.wait();  // A step as short as this one may end before it sees the cancellation.
  EXPECT_THAT(waiting.get(), FailsWith("The server is stopping"));
}

}  // namespace
}  // namespace graphtap
