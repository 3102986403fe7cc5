#include "daemon/work/scheduler.h"

#include <future>
#include <list>

#include "tests/support/logs.h"

namespace graphtap {
namespace {

TEST(SchedulerTest, TasksThatAlwaysWantMoreTakeTurns) {
  constexpr int kTasks = 5;
  constexpr size_t kTurns = 1000;
  Scheduler scheduler(1, &SystemClock());
  std::vector<int> order;
  std::promise<void> go;
  std::promise<void> done;
  std::list<Scheduler::Task> tasks;
  Scheduler::Task gate(&scheduler, 1, [&] { go.get_future().wait(); });
  gate.Wake();
  for (int i = 0; i < kTasks; ++i) {
    tasks
        .emplace_back(&scheduler, 4,
                      [&, i] {
                        if (order.size() == kTurns) return;
                        order.push_back(i);
                        if (order.size() == kTurns) return done.set_value();
                        std::next(tasks.begin(), i)->Wake();
                      })
        .Wake();
  }
  go.set_value();
  done.get_future().wait();
  for (size_t turn = 0; turn < kTurns; ++turn) ASSERT_EQ(order[turn], turn % kTasks);
}

TEST(SchedulerTest, ATaskWhoseTurnsNeverEndLeavesThreadsForOthers) {
  Scheduler scheduler(4, &SystemClock());
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<int> started = 0;
  Scheduler::Task flood(&scheduler, 100, [&] {
    ++started;
    released.wait();
  });
  for (int i = 0; i < 10; ++i) flood.Wake();
  std::promise<absl::Duration> ran;
  Scheduler::Task other(&scheduler, 1, [&] { ran.set_value(SystemClock().Elapsed()); });
  const absl::Duration due = SystemClock().Elapsed() + absl::Milliseconds(10);
  other.WakeAt(due + absl::Hours(1));
  other.WakeAt(due);
  EXPECT_GE(ran.get_future().get(), due);
  WaitUntil([&] { return started == 2; });
  release.set_value();
  WaitUntil([&] { return started == 3; });  // The other eight calls share one turn.
}

}  // namespace
}  // namespace graphtap
