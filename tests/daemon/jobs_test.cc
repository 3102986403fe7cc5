#include <csignal>
#include <future>
#include <list>

#include "daemon/system/frugal_files.h"
#include "daemon/work/in_flight.h"
#include "daemon/work/scheduler.h"
#include "graphtap/base/clock.h"
#include "tests/support/logs.h"

namespace graphtap {
namespace {

using testing::Pair;

TEST(SchedulerTest, LanesThatAlwaysWantMoreTakeTurns) {
  constexpr int kLanes = 5;
  constexpr size_t kTurns = 1000;
  Scheduler scheduler(1);
  std::vector<int> order;
  std::promise<void> go;
  std::promise<void> done;
  std::list<Scheduler::Lane> lanes;
  Scheduler::Lane gate(&scheduler, 1, [&] { go.get_future().wait(); });
  gate.Wake();
  for (int i = 0; i < kLanes; ++i) {
    lanes
        .emplace_back(&scheduler, 4,
                      [&, i] {
                        if (order.size() == kTurns) return;
                        order.push_back(i);
                        order.size() == kTurns ? done.set_value()
                                               : std::next(lanes.begin(), i)->Wake();
                      })
        .Wake();
  }
  go.set_value();
  done.get_future().wait();
  for (size_t turn = 0; turn < kTurns; ++turn) ASSERT_EQ(order[turn], turn % kLanes);
}

TEST(SchedulerTest, ALaneWhoseTurnsNeverEndLeavesThreadsForOthers) {
  Scheduler scheduler(4);
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  std::atomic<int> started = 0;
  Scheduler::Lane flood(&scheduler, 100, [&] {
    ++started;
    released.wait();
  });
  for (int i = 0; i < 10; ++i) flood.Wake();
  std::promise<absl::Duration> ran;
  Scheduler::Lane other(&scheduler, 1, [&] { ran.set_value(SystemClock().Elapsed()); });
  const absl::Duration due = SystemClock().Elapsed() + absl::Milliseconds(10);
  other.WakeAt(due + absl::Hours(1));
  other.WakeAt(due);
  EXPECT_GE(ran.get_future().get(), due);
  WaitUntil([&] { return started == 2; });
  release.set_value();
  WaitUntil([&] { return started == 3; });  // The other eight calls share one turn.
}

// Dies while "quick" is in a step on another thread, and "bad" in a request on this one.
void Die(const std::string& path, int signal) {
  UncleanExit last;
  const std::unique_ptr<InFlight> table = Must(InFlight::Open(path, 8, last));
  const InFlight::Mark suspect = table->Add(Activity::kSuspected, "bad", "", last.strikes["bad"]);
  table->Add(Activity::kStep, "done");
  const InFlight::Mark quick =
      std::async([&] { return table->Add(Activity::kStep, "quick"); }).get();
  const InFlight::Mark bad = table->Add(Activity::kRunningRequest, "bad", "r1");
  (void)raise(signal);
}

TEST(InFlightTest, ACrashIsBlamedOnTheJobWhoseThreadItWasAndAKillOnNobody) {
  const TempDir dir;
  for (const int signal : {SIGABRT, SIGKILL, SIGABRT})
    EXPECT_EXIT(Die(dir / "f", signal), testing::KilledBySignal(signal), "");
  UncleanExit exit;
  std::unique_ptr<InFlight> table = Must(InFlight::Open(dir / "f", 8, exit));
  EXPECT_EQ(exit.signal, SIGABRT);
  EXPECT_THAT(exit.strikes, ElementsAre(Pair("bad", 2)));
  EXPECT_THAT(exit.in_flight, ElementsAre(FieldsAre(Activity::kStep, "quick", ""),
                                          FieldsAre(Activity::kRunningRequest, "bad", "r1")));
  EXPECT_THAT(InFlight::Open(dir / "f", 8, exit), FailsWith("UNAVAILABLE"));
  table.reset();
  table = Must(InFlight::Open(dir / "f", 8, exit));
  EXPECT_FALSE(exit.happened);
}

TEST(InFlightTest, ItsCopyOnTheDiskServesWhenItsMemoryHasGone) {
  const TempDir dir;
  EXPECT_EXIT(Die(dir / "f", SIGABRT), testing::KilledBySignal(SIGABRT), "");
  Must(LocalFileSystem().Rename(dir / "f", dir / "moved"));
  UncleanExit exit;
  Must(InFlight::Open(dir / "moved", 8, exit));
  EXPECT_EQ(exit.signal, SIGABRT);
  EXPECT_THAT(exit.in_flight, Contains(FieldsAre(Activity::kRunningRequest, "bad", "r1")));
}

TEST(InFlightTest, UnwrittenRecordsOutlastCleanExitsUntilTheyAreRecorded) {
  const TempDir dir;
  UncleanExit exit;
  Must(InFlight::Open(dir / "f", 8, exit))->SetUnwritten("a", {.count = 7});
  Must(InFlight::Open(dir / "f", 8, exit));
  {
    const std::unique_ptr<InFlight> table = Must(InFlight::Open(dir / "f", 8, exit));
    EXPECT_FALSE(exit.happened);
    EXPECT_EQ(table->FindUnwritten("a").count, 7);
    table->SetUnwritten("a", {});
  }
  EXPECT_THAT(LocalFileSystem().Stat(dir / "f"), FailsWith("NOT_FOUND"));
  EXPECT_THAT(Must(InFlight::Open(dir / "f", 8, exit))->ListUnwritten(), IsEmpty());
}

TEST(FrugalFilesTest, ManySegmentsShareFewDescriptors) {
  const auto count_descriptors = [] {
    return Must(LocalFileSystem().List("/proc/self/fd")).size();
  };
  const TempDir dir;
  const std::unique_ptr<FileSystem> files = MakeFrugalFiles(160);
  const size_t before = count_descriptors();
  std::vector<std::unique_ptr<WritableFile>> segments;
  for (int i = 0; i < 300; ++i) {
    segments.push_back(Must(files->CreateOwned(dir / std::to_string(i))));
    Must(segments.back()->Append("a"));
  }
  for (const auto& segment : segments) Must(segment->Append("b"));
  EXPECT_LE(count_descriptors() - before, 160);
  EXPECT_EQ(Must(ReadFile(*files, dir / "299", 10)), "ab");
  Must(files->Remove(dir / "299"));
  EXPECT_THAT(segments.back()->Append("c"), FailsWith("NOT_FOUND"));
}

}  // namespace
}  // namespace graphtap
