// One scenario of writing, rotating, archiving and trimming is run again and again, with a fault at
// each of its calls to the file system in turn.

#include <set>

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include "graphtap/base/mutex.h"
#include "graphtap/writer/retention.h"
#include "proto/segment_name.h"
#include "tests/writer/writer_fixture.h"

namespace graphtap {
namespace {

using Call = MemoryFileSystem::Call;

class FaultScenario {
 public:
  explicit FaultScenario(Durability durability) : durability_(durability) {}

  // `hook` is given the number of each call.
  void Run(const std::function<absl::Status(int, Call&)>& hook) {
    files.SetHook([&](Call& call) {
      NoteDeletion(call);
      return hook(calls++, call);
    });
    Retention retention("logs", {.archive_after = absl::Minutes(1),
                                 .max_bytes = 1800,
                                 .files = &files,
                                 .clock = &files.clock});
    for (int restart = 0; restart < 2; ++restart) {
      const auto run = RunWriter::Open("logs/run", {.durability = durability_,
                                                    .max_segment_bytes = 200,
                                                    .write_timeout = absl::Seconds(60),
                                                    .retention = &retention,
                                                    .files = &files,
                                                    .clock = &files.clock});
      for (int i = 0; i < 16 && run.ok(); ++i) {
        const int64_t step = next_step_++;
        if ((*run)->Append(ScalarEvent(step)).ok()) Acknowledge(step);
        files.clock.Advance(absl::Seconds(10));
        if (i % 8 == 7) retention.Sweep();
      }
    }
    UnarchiveSegment(LastArchive(), files).IgnoreError();
    files.SetHook(nullptr);
  }

  // Returns what is wrong with a disk that the scenario has left, or "" if nothing is.
  std::string FindProblem(MemoryFileSystem& disk) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    if (!disk.Stat("logs/run").ok()) return acknowledged_.empty() ? "" : "the run is gone";
    // A new writer must cope with what it finds.
    const int64_t next_step =
        Must(RunWriter::Open("logs/run", {.files = &disk, .clock = &disk.clock}))->next_step();
    const Seen seen = ReadAll("logs", In(disk));
    if (std::ranges::adjacent_find(seen.steps, std::greater_equal()) != seen.steps.end())
      return "repeated or reordered";
    for (const Notice& notice : seen.notices) {
      if (notice.type == Notice::Type::kDamage || notice.type == Notice::Type::kUnreadable)
        return notice.ToString();
    }
    for (const int64_t step : acknowledged_) {
      if (step > deleted_up_to_ && !std::ranges::binary_search(seen.steps, step))
        return absl::StrCat("lost step ", step);
    }
    if (!seen.steps.empty() && next_step <= seen.steps.back())
      return "a step number would be used twice";
    return "";
  }

  MemoryFileSystem files;
  std::atomic<int> calls = 0;
  std::atomic<int> archives = 0;
  std::atomic<int> deletions = 0;

 private:
  std::string LastArchive() ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    return last_archive_;
  }

  void Acknowledge(int64_t step) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    acknowledged_.push_back(step);
  }

  // Notes the steps that retention deletes, which do not count as lost. Removing one of a segment's
  // two copies is part of archiving, and deletes nothing.
  void NoteDeletion(const Call& call) ABSL_LOCKS_EXCLUDED(mutex_) {
    const std::string name = call.path.substr(call.path.rfind('/') + 1);
    const auto segment =
        SegmentName::Parse(name) ? SegmentName::Parse(name) : SegmentName::ParseArchive(name);
    if (call.name != "remove" || !segment || !files.Stat(call.path).ok()) return;
    const MutexLock lock(mutex_);
    const std::string path = "logs/run/" + segment->ToString();
    if (files.Stat(path).ok() && files.Stat("logs/run/" + segment->ToArchiveString()).ok()) {
      ++archives;
      last_archive_ = path;
      return;
    }
    ++deletions;
    const auto reader = LogReader::Open(path, In(files));
    if (!reader.ok()) return;  // Another thread removed it just now, and took note of that.
    for (const int64_t step : Drain(**reader).steps)
      deleted_up_to_ = std::max(deleted_up_to_, step);
  }

  const Durability durability_;
  int64_t next_step_ = 0;

  Mutex mutex_;
  std::vector<int64_t> acknowledged_ ABSL_GUARDED_BY(mutex_);
  int64_t deleted_up_to_ ABSL_GUARDED_BY(mutex_) = -1;
  std::string last_archive_ ABSL_GUARDED_BY(mutex_);
};

// Cuts the power before every call. A sync of a path for which `is_removed` holds does nothing.
std::set<std::string> ProblemsAfterPowerCuts(
    const std::function<bool(const std::string&)>& is_removed) {
  FaultScenario scenario(Durability::kSynced);
  std::set<std::string> problems;
  scenario.Run([&](int number, Call& call) {
    for (int tear = 0; tear < 2; ++tear) {
      MemoryFileSystem after;
      scenario.files.CutPower(after, 2 * number + tear);
      problems.insert(scenario.FindProblem(after));
    }
    call.is_ignored = call.name == "sync" && is_removed(call.path);
    return absl::OkStatus();
  });
  EXPECT_GT(scenario.archives, 0);
  EXPECT_GT(scenario.deletions, 0);
  return problems;
}

TEST(FaultSweepTest, APowerCutAtAnyCallLosesNothingAcknowledged) {
  EXPECT_THAT(ProblemsAfterPowerCuts([](const std::string&) { return false; }), ElementsAre(""));
}

TEST(FaultSweepTest, ThatTestFailsWhenASyncIsRemoved) {
  for (const char* const ending : {".graphtap", "logs/run", "archiving.tmp"}) {
    EXPECT_THAT(ProblemsAfterPowerCuts(
                    [&](const std::string& path) { return absl::EndsWith(path, ending); }),
                Contains(testing::AnyOf(HasSubstr("lost step"), "the run is gone")))
        << "without the syncs of " << ending;
  }
}

enum class Fault : uint8_t { kNoSpace, kIoError, kShortWrite, kTornWrite, kNoSpaceForGood };

// `since` is how many calls after the first faulty one this call comes, and is negative before it.
absl::Status Inject(Fault fault, int since, Call& call) {
  if (since == 0 && (fault == Fault::kShortWrite || fault == Fault::kTornWrite)) {
    call.accepted_bytes = (call.accepted_bytes + 1) / 2;
    return absl::OkStatus();
  }
  bool fails = since == 0;
  if (fault == Fault::kTornWrite) fails = since == 1;
  if (fault == Fault::kNoSpaceForGood) fails = since >= 0;
  if (!fails) return absl::OkStatus();
  return absl::ErrnoToStatus(fault == Fault::kIoError ? EIO : ENOSPC, "injected");
}

class FailureSweepTest : public testing::TestWithParam<Fault> {};

TEST_P(FailureSweepTest, AFailureOfAnyCallLosesNothingAcknowledged) {
  for (int failing = 0, calls = 1; failing < calls; ++failing) {
    FaultScenario scenario(Durability::kSynced);
    scenario.Run(
        [&](int number, Call& call) { return Inject(GetParam(), number - failing, call); });
    calls = std::max<int>(scenario.calls, failing == 0 ? 100 : 0);
    MemoryFileSystem after;
    scenario.files.CutPower(after, failing);
    ASSERT_EQ(scenario.FindProblem(after), "")
        << "after a power cut, with call " << failing << " failing";
    ASSERT_EQ(scenario.FindProblem(scenario.files), "") << "with call " << failing << " failing";
  }
}

INSTANTIATE_TEST_SUITE_P(Faults, FailureSweepTest,
                         testing::Values(Fault::kNoSpace, Fault::kIoError, Fault::kShortWrite,
                                         Fault::kTornWrite, Fault::kNoSpaceForGood));

}  // namespace
}  // namespace graphtap
