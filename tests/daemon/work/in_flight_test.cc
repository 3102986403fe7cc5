#include "daemon/work/in_flight.h"

#include <csignal>
#include <future>

#include "tests/support/logs.h"

namespace graphtap {
namespace {

using testing::Pair;

// Dies while "quick" is in a step on another thread, and "bad" in a request on this one.
void Die(const std::string& path, int signal) {
  LastExit last;
  const std::unique_ptr<InFlight> table = Must(InFlight::Open(path, 8, &SystemClock(), last));
  const InFlight::Entry count =
      table->Add(Activity::kCrashCount, "bad", "", last.crash_counts["bad"]);
  table->Add(Activity::kStep, "done");
  const InFlight::Entry quick =
      std::async([&] { return table->Add(Activity::kStep, "quick"); }).get();
  const InFlight::Entry bad = table->Add(Activity::kRunningRequest, "bad", "r1");
  (void)raise(signal);
}

TEST(InFlightTest, ACrashIsBlamedOnTheJobWhoseThreadItWasAndAKillOnNobody) {
  const TempDir dir;
  for (const int signal : {SIGABRT, SIGKILL, SIGABRT})
    EXPECT_EXIT(Die(dir / "f", signal), testing::KilledBySignal(signal), "");
  LastExit exit;
  std::unique_ptr<InFlight> table = Must(InFlight::Open(dir / "f", 8, &SystemClock(), exit));
  EXPECT_EQ(exit.signal, SIGABRT);
  EXPECT_THAT(exit.crash_counts, ElementsAre(Pair("bad", 2)));
  EXPECT_THAT(exit.in_flight, ElementsAre(FieldsAre(Activity::kStep, "quick", ""),
                                          FieldsAre(Activity::kRunningRequest, "bad", "r1")));
  EXPECT_THAT(InFlight::Open(dir / "f", 8, &SystemClock(), exit), FailsWith("UNAVAILABLE"));
  table.reset();
  table = Must(InFlight::Open(dir / "f", 8, &SystemClock(), exit));
  EXPECT_FALSE(exit.was_unclean);
}

TEST(InFlightTest, ItsCopyOnTheDiskServesWhenItsMemoryHasGone) {
  const TempDir dir;
  EXPECT_EXIT(Die(dir / "f", SIGABRT), testing::KilledBySignal(SIGABRT), "");
  Must(LocalFileSystem().Rename(dir / "f", dir / "moved"));
  LastExit exit;
  Must(InFlight::Open(dir / "moved", 8, &SystemClock(), exit));
  EXPECT_EQ(exit.signal, SIGABRT);
  EXPECT_THAT(exit.in_flight, Contains(FieldsAre(Activity::kRunningRequest, "bad", "r1")));
}

TEST(InFlightTest, UnwrittenRecordsOutlastCleanExitsUntilTheyAreRecorded) {
  const TempDir dir;
  LastExit exit;
  Must(InFlight::Open(dir / "f", 8, &SystemClock(), exit))->SetUnwritten("a", {.count = 7});
  Must(InFlight::Open(dir / "f", 8, &SystemClock(), exit));
  {
    const std::unique_ptr<InFlight> table =
        Must(InFlight::Open(dir / "f", 8, &SystemClock(), exit));
    EXPECT_FALSE(exit.was_unclean);
    EXPECT_EQ(table->FindUnwritten("a").count, 7);
    table->SetUnwritten("a", {});
  }
  EXPECT_THAT(LocalFileSystem().Stat(dir / "f"), FailsWith("NOT_FOUND"));
  EXPECT_THAT(Must(InFlight::Open(dir / "f", 8, &SystemClock(), exit))->ListUnwritten(), IsEmpty());
}

}  // namespace
}  // namespace graphtap
