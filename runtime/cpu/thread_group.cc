#include "runtime/cpu/thread_group.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <future>
#include <vector>

#include "base/shortage.h"

namespace graphtap {
namespace {

// Waking a thread, and moving its share into its cache, costs about this much.
constexpr int64_t kMinWorkForEachThread = 16'000;

std::atomic<int> busy_threads = 0;
thread_local Team::FaultWatch* fault_watch = nullptr;

bool TakeFaults() {
  constexpr int kFaults = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO;
  if (std::fetestexcept(kFaults) == 0) return false;
  std::feclearexcept(kFaults);
  return true;
}

// OpenMP orders a team's work after what came before and before what follows, but ThreadSanitizer
// cannot see that. These two atomics say it again, so that it reports only real races.
struct Handover {
  [[gnu::noinline]] void DoShare() {
    begun.load(std::memory_order_acquire);
    share();
    ended.fetch_add(1, std::memory_order_release);
  }

  absl::FunctionRef<void()> share;
  std::atomic<int> begun;
  std::atomic<int> ended;
};

[[gnu::no_sanitize_thread]] void Fork(int members, Handover& handover) {
#pragma omp parallel num_threads(members)
  handover.DoShare();
}

void OnEachMember(int members, absl::FunctionRef<void()> share) {
  Handover handover{share};
  handover.begun.store(1, std::memory_order_release);
  Fork(members, handover);
  handover.ended.load(std::memory_order_acquire);
}

bool CanStartThreads(int count) {
  std::vector<std::jthread> threads(count);
  std::promise<void> all_started;  // The threads wait until it is destroyed, so all exist at once.
  const std::shared_future<void> signal = all_started.get_future();
  return std::ranges::all_of(threads, [&](std::jthread& thread) {
    return StartThread(thread, [signal] { signal.wait(); }).ok();
  });
}

// OpenMP ends the process if it cannot start a thread, so this tries first. It keeps the helpers of
// a thread's last team, and starts others only for a larger one.
int LimitToAvailableThreads(int size) {
  thread_local int last_size = 1;
  thread_local int largest_size = 1;
  if (size == 1) return 1;
  // The trial's threads take a moment to go, and until then count against the limit.
  const int proven_size = has_a_thread_been_refused ? last_size : largest_size;
  if (size > proven_size && !CanStartThreads(2 * (size - last_size))) return last_size;
  largest_size = std::max(largest_size, size);
  last_size = size;
  return size;
}

}  // namespace

Team::Team(int limit, int64_t work) {
  if (work < 2 * kMinWorkForEachThread) return;
  static const int kCores = omp_get_num_procs();
  const auto wanted =
      static_cast<int>(std::min<int64_t>(limit > 0 ? limit : kCores, work / kMinWorkForEachThread));
  int busy = busy_threads.load();
  do {
    size_ = std::clamp(kCores - busy, 1, wanted);
  } while (!busy_threads.compare_exchange_weak(busy, busy + size_));
  const int claimed = size_;
  size_ = LimitToAvailableThreads(claimed);
  if (claimed != size_) busy_threads -= claimed - size_;
  is_counted_ = true;
  if (fault_watch != nullptr) fault_watch->members_ = std::max(fault_watch->members_, size_);
}

Team::~Team() {
  if (is_counted_) busy_threads -= size_;
}

void Team::Share(int64_t count, absl::FunctionRef<void(int64_t begin, int64_t end)> visit) const {
  ShareAmongMembers(count, [&](int64_t begin, int64_t end, int /*member*/) { visit(begin, end); });
}

void Team::ShareAmongMembers(
    int64_t count, absl::FunctionRef<void(int64_t begin, int64_t end, int member)> visit) const {
  if (size_ == 1 || count < 2) return visit(0, count, 0);
  OnEachMember(size_, [&] {
    const int member = omp_get_thread_num();
    const int members = omp_get_num_threads();
    visit(count * member / members, count * (member + 1) / members, member);
  });
}

void Team::Adopt() const { omp_set_num_threads(size_); }

Team::FaultWatch::FaultWatch() {
  TakeFaults();
  fault_watch = this;
}

Team::FaultWatch::~FaultWatch() { fault_watch = nullptr; }

// OpenMP gives a thread the same helpers each time, and each has flags of its own.
bool Team::FaultWatch::has_seen_fault() const {
  if (members_ == 1) return TakeFaults();
  std::atomic<bool> has_seen = false;
  OnEachMember(members_, [&] {
    if (TakeFaults()) has_seen = true;
  });
  return has_seen;
}

}  // namespace graphtap
