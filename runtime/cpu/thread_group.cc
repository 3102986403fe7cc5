#include "runtime/cpu/thread_group.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <future>
#include <vector>

#include "base/cgroup.h"
#include "base/shortage.h"

namespace graphtap {
namespace {

// Waking a thread, and moving its share into its cache, costs about this much.
constexpr int64_t kMinWorkForEachThread = 16'000;

std::atomic<int> busy_threads = 0;
thread_local bool is_kept_alone = false;
thread_local uint64_t ops_kept_alone = 0;
thread_local ThreadGroup::FloatExceptionWatch* exception_watch = nullptr;

bool TakeFloatExceptions() {
  constexpr int kExceptions = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO;
  if (std::fetestexcept(kExceptions) == 0) return false;
  std::feclearexcept(kExceptions);
  return true;
}

// OpenMP orders a group's work after what came before and before what follows, but ThreadSanitizer
// cannot see that. These two atomics say it again, so that it reports only real races.
struct SharedWork {
  [[gnu::noinline]] void Run() {
    begun.load(std::memory_order_acquire);
    body();
    ended.fetch_add(1, std::memory_order_release);
  }

  absl::FunctionRef<void()> body;
  std::atomic<int> begun;
  std::atomic<int> ended;
};

[[gnu::no_sanitize_thread]] void Fork(int thread_count, SharedWork& work) {
#pragma omp parallel num_threads(thread_count)
  work.Run();
}

void RunOnEachThread(int thread_count, absl::FunctionRef<void()> body) {
  SharedWork work{body};
  work.begun.store(1, std::memory_order_release);
  Fork(thread_count, work);
  work.ended.load(std::memory_order_acquire);
}

bool CanStartThreads(int count) {
  std::vector<std::jthread> threads(count);
  std::promise<void> all_started;  // The threads wait until it is destroyed, so all exist at once.
  const std::shared_future<void> signal = all_started.get_future();
  return std::ranges::all_of(threads, [&](std::jthread& thread) {
    return StartThread(thread, [signal] { signal.wait(); }).ok();
  });
}

// OpenMP ends the process if it cannot start a thread, so this tries first. OpenMP keeps the
// helpers of a thread's last group, and starts others only for a larger one.
int LimitToAvailableThreads(int size) {
  thread_local int last_size = 1;
  thread_local int largest_size = 1;
  if (size == 1) return 1;
  // The threads that test the limit take a moment to end, and until then count against it.
  const int proven_size = has_a_thread_been_refused ? last_size : largest_size;
  if (size > proven_size && !CanStartThreads(2 * (size - last_size))) return last_size;
  largest_size = std::max(largest_size, size);
  last_size = size;
  return size;
}

}  // namespace

void ThreadGroup::KeepThisThreadAlone() { is_kept_alone = true; }

uint64_t ThreadGroup::CountOpsKeptAlone() { return ops_kept_alone; }

ThreadGroup::ThreadGroup(int limit, int64_t work) {
  if (work < 2 * kMinWorkForEachThread) return;
  if (is_kept_alone) {
    if (limit != 1) ++ops_kept_alone;
    return;
  }
  // OpenMP may have bound this thread to one core, which would mislead CountCores().
  static const int kCores =
      std::min(omp_get_num_procs(), OwnCgroupLimits().cores.value_or(INT32_MAX));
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
  if (exception_watch != nullptr)
    exception_watch->thread_count_ = std::max(exception_watch->thread_count_, size_);
}

ThreadGroup::~ThreadGroup() {
  if (is_counted_) busy_threads -= size_;
}

void ThreadGroup::ParallelFor(int64_t count,
                              absl::FunctionRef<void(int64_t begin, int64_t end)> visit) const {
  ParallelForWithThreadIndex(
      count, [&](int64_t begin, int64_t end, int /*thread_index*/) { visit(begin, end); });
}

void ThreadGroup::ParallelForWithThreadIndex(
    int64_t count,
    absl::FunctionRef<void(int64_t begin, int64_t end, int thread_index)> visit) const {
  if (size_ == 1 || count < 2) return visit(0, count, 0);
  RunOnEachThread(size_, [&] {
    const int thread_index = omp_get_thread_num();
    const int thread_count = omp_get_num_threads();
    visit(count * thread_index / thread_count, count * (thread_index + 1) / thread_count,
          thread_index);
  });
}

void ThreadGroup::ConfigureOpenMp() const { omp_set_num_threads(size_); }

ThreadGroup::FloatExceptionWatch::FloatExceptionWatch() {
  TakeFloatExceptions();
  exception_watch = this;
}

ThreadGroup::FloatExceptionWatch::~FloatExceptionWatch() { exception_watch = nullptr; }

// OpenMP gives a thread the same helpers each time, and each has flags of its own.
bool ThreadGroup::FloatExceptionWatch::has_seen_exception() const {
  if (thread_count_ == 1) return TakeFloatExceptions();
  std::atomic<bool> has_seen = false;
  RunOnEachThread(thread_count_, [&] {
    if (TakeFloatExceptions()) has_seen = true;
  });
  return has_seen;
}

}  // namespace graphtap
