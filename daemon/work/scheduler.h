#pragma once

#include <deque>
#include <functional>
#include <list>
#include <set>
#include <thread>
#include <vector>

#include <absl/container/inlined_vector.h>
#include <absl/time/time.h>

#include "graphtap/base/clock.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// A turn, which is one call of a task's function, should return after this long if it can.
inline constexpr absl::Duration kTurnLength = absl::Milliseconds(2);

// A pool of threads that gives tasks turns, in the order in which they were woken. Thread-safe.
//
// No task holds more threads than its own limit, and half of the threads are kept for tasks that
// hold none. So neither a flood of requests nor a slow step keeps another task waiting, until there
// are as many busy tasks as threads. Threads start when they are needed. If the system refuses one,
// tasks wait for the threads that exist.
class Scheduler {
 public:
  class Task;

  // `clock` must outlive the scheduler.
  Scheduler(size_t max_threads, const Clock* clock);

  // Every task must have been destroyed.
  ~Scheduler();

  // The timer sleeps in real time, so call this after moving a clock that does not follow it.
  void OnClockMoved() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // The scheduler's `mutex_` guards the fields that are not const. Clang cannot check that, since
  // they are in another object, so only the scheduler's own methods touch them.
  struct TaskState {
    const size_t max_turns;
    const std::function<void()> function;
    size_t running_turns = 0;
    bool is_queued = false;
    bool is_closed = false;
    absl::Duration alarm = absl::InfiniteDuration();
  };

  struct Worker {
    CondVar has_work;
    TaskState* next_task = nullptr;
    std::thread thread;
  };
  using Workers = absl::InlinedVector<Worker*, 2>;

  void Wake(TaskState& task) ABSL_LOCKS_EXCLUDED(mutex_);
  void WakeAt(TaskState& task, absl::Duration time) ABSL_LOCKS_EXCLUDED(mutex_);
  void Close(TaskState& task) ABSL_LOCKS_EXCLUDED(mutex_);

  void Enqueue(TaskState& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayStartTurn(const TaskState& task) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool AddWorker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  [[nodiscard]] Workers AssignWorkers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static void Signal(const Workers& workers);

  void RunWorker(Worker& worker) ABSL_LOCKS_EXCLUDED(mutex_);
  void RunTimer() ABSL_LOCKS_EXCLUDED(mutex_);

  const size_t max_threads_;
  const Clock& clock_;

  Mutex mutex_;
  std::deque<TaskState*> queued_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<absl::Duration, TaskState*>> alarms_ ABSL_GUARDED_BY(mutex_);
  std::list<Worker> workers_ ABSL_GUARDED_BY(mutex_);
  std::vector<Worker*> idle_ ABSL_GUARDED_BY(mutex_);  // The last one has the warmest cache.
  size_t running_turns_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  bool was_refused_a_thread_ ABSL_GUARDED_BY(mutex_) = false;
  CondVar alarms_changed_;
  CondVar turn_ended_;
  std::thread timer_;
};

// A function that the scheduler calls each time that it is woken.
class Scheduler::Task {
 public:
  // Up to `max_turns` calls of `function` may run at once.
  Task(Scheduler* scheduler, size_t max_turns, std::function<void()> function)
      : scheduler_(*scheduler), state_{max_turns, std::move(function)} {}
  Task(const Task&) = delete;

  // Waits for the turns that are running. No more will start.
  ~Task() { scheduler_.Close(state_); }

  // Makes a turn start after this call. Calls that come before that turn starts share it.
  void Wake() { scheduler_.Wake(state_); }

  // Calls Wake() at a time on Clock::Elapsed(). Of several such times, only the earliest is kept.
  void WakeAt(absl::Duration time) { scheduler_.WakeAt(state_, time); }

 private:
  Scheduler& scheduler_;
  TaskState state_;
};

}  // namespace graphtap
