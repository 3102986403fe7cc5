#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include <absl/time/time.h>

namespace graphtap {

// A turn should hand its thread back after this long, if it can.
inline constexpr absl::Duration kTurnLength = absl::Milliseconds(2);

// Shares threads among lanes of work, in the order in which they asked. A lane holds no more
// threads than its width, and half the threads are kept for lanes that hold none. So neither a
// flood nor a slow step keeps another lane waiting, until there are as many of them as threads.
// Threads are started as they are needed, and if the system refuses one, lanes wait for those that
// there are. Thread-safe.
class Scheduler {
 public:
  class Lane;

  explicit Scheduler(size_t max_threads);

  // Every lane must be gone.
  ~Scheduler();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Worker {
    std::condition_variable wake;
    Lane* lane = nullptr;
    std::thread thread;
  };

  void Ask(Lane& lane);
  std::deque<Lane*>::iterator FindNext();
  bool AddWorker();
  void Dispatch(Lock& lock);
  void Work(Worker& worker);
  void KeepTime();

  const size_t max_threads_;
  std::mutex mutex_;
  std::deque<Lane*> asking_;
  std::set<std::pair<absl::Duration, Lane*>> alarms_;
  std::list<Worker> workers_;
  std::vector<Worker*> idle_;  // The last has the warmest cache.
  size_t turns_ = 0;
  bool is_ending_ = false;
  bool is_short_of_threads_ = false;
  std::condition_variable alarms_changed_;
  std::condition_variable turn_ended_;
  std::thread timekeeper_;
};

class Scheduler::Lane {
 public:
  // Up to `width` calls of `turn` may run at once.
  Lane(Scheduler* scheduler, size_t width, std::function<void()> turn)
      : scheduler_(*scheduler), width_(width), turn_(std::move(turn)) {}
  ~Lane() { Close(); }

  // A turn will start after this call. Calls that come before it starts share it.
  void Wake();

  // The same, at a time on Clock::Elapsed(). Only the earliest such time is kept.
  void WakeAt(absl::Duration time);

  // Waits for the running turns. No more will start.
  void Close();

 private:
  friend class Scheduler;

  Scheduler& scheduler_;
  const size_t width_;
  const std::function<void()> turn_;
  size_t turns_ = 0;
  bool is_asking_ = false;
  bool is_closed_ = false;
  absl::Duration alarm_ = absl::InfiniteDuration();
};

}  // namespace graphtap
