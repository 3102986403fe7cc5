#include "daemon/work/scheduler.h"

#include <algorithm>

#include "base/shortage.h"

namespace graphtap {

Scheduler::Scheduler(size_t max_threads, const Clock* clock)
    : max_threads_(max_threads), clock_(*clock), timer_(&Scheduler::RunTimer, this) {}

Scheduler::~Scheduler() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  alarms_changed_.Signal();
  timer_.join();
  for (Worker& worker : workers_) {
    worker.has_work.Signal();
    worker.thread.join();
  }
}

void Scheduler::OnClockMoved() {
  const MutexLock lock(mutex_);
  alarms_changed_.Signal();
}

void Scheduler::Wake(TaskState& task) {
  Workers assigned;
  {
    const MutexLock lock(mutex_);
    if (task.is_queued) return;
    Enqueue(task);
    assigned = AssignWorkers();
  }
  Signal(assigned);
}

void Scheduler::WakeAt(TaskState& task, absl::Duration time) {
  const MutexLock lock(mutex_);
  if (task.is_closed || time >= task.alarm) return;
  alarms_.erase({task.alarm, &task});
  task.alarm = time;
  alarms_.emplace(time, &task);
  if (alarms_.begin()->second == &task) alarms_changed_.Signal();
}

void Scheduler::Close(TaskState& task) {
  const MutexLock lock(mutex_);
  task.is_closed = true;
  alarms_.erase({task.alarm, &task});
  std::erase(queued_, &task);
  while (task.running_turns > 0) turn_ended_.Wait(mutex_);
}

void Scheduler::Enqueue(TaskState& task) {
  if (task.is_closed || task.is_queued) return;
  task.is_queued = true;
  queued_.push_back(&task);
}

bool Scheduler::MayStartTurn(const TaskState& task) const {
  const size_t usable_threads = task.running_turns == 0 ? max_threads_ : max_threads_ / 2;
  return task.running_turns < task.max_turns && running_turns_ < usable_threads;
}

// Returns whether there is now an idle worker. If there is not, the timer soon tries again.
bool Scheduler::AddWorker() {
  if (was_refused_a_thread_) return false;
  Worker& worker = workers_.emplace_back();
  if (StartThread(worker.thread, [this, &worker] { RunWorker(worker); }).ok()) {
    idle_.push_back(&worker);
    return true;
  }
  workers_.pop_back();
  was_refused_a_thread_ = true;
  alarms_changed_.Signal();
  return false;
}

// Hands queued tasks to idle workers. The caller signals those workers once it has released the
// mutex, because otherwise they would wake only to wait for it.
Scheduler::Workers Scheduler::AssignWorkers() {
  Workers assigned;
  for (auto next = queued_.begin(); next != queued_.end();) {
    TaskState& task = **next;
    if (!MayStartTurn(task)) {
      ++next;
      continue;
    }
    if (idle_.empty() && !AddWorker()) break;
    next = queued_.erase(next);
    task.is_queued = false;
    ++task.running_turns;
    ++running_turns_;
    idle_.back()->next_task = &task;
    assigned.push_back(idle_.back());
    idle_.pop_back();
  }
  return assigned;
}

void Scheduler::Signal(const Workers& workers) {
  for (Worker* const worker : workers) worker->has_work.Signal();
}

void Scheduler::RunWorker(Worker& worker) {
  const MutexLock lock(mutex_);
  while (true) {
    while (worker.next_task == nullptr && !is_stopping_) worker.has_work.Wait(mutex_);
    if (worker.next_task == nullptr) return;
    TaskState& task = *worker.next_task;
    worker.next_task = nullptr;
    {
      const MutexUnlock unlock(mutex_);
      task.function();
    }
    --task.running_turns;
    --running_turns_;
    if (task.is_closed) turn_ended_.SignalAll();
    idle_.push_back(&worker);
    const Workers assigned = AssignWorkers();
    if (assigned.empty()) continue;
    const MutexUnlock unlock(mutex_);
    Signal(assigned);
  }
}

void Scheduler::RunTimer() {
  constexpr absl::Duration kThreadRetryDelay = absl::Milliseconds(100);
  const MutexLock lock(mutex_);
  while (!is_stopping_) {
    absl::Duration wait = absl::InfiniteDuration();
    if (!alarms_.empty()) wait = alarms_.begin()->first - clock_.Elapsed();
    if (wait <= absl::ZeroDuration()) {
      TaskState& task = *alarms_.extract(alarms_.begin()).value().second;
      task.alarm = absl::InfiniteDuration();
      Enqueue(task);
    } else if (was_refused_a_thread_) {
      alarms_changed_.WaitFor(mutex_, std::min(wait, kThreadRetryDelay));
      was_refused_a_thread_ = false;
    } else {
      alarms_changed_.WaitFor(mutex_, wait);
      continue;
    }
    const Workers assigned = AssignWorkers();
    const MutexUnlock unlock(mutex_);
    Signal(assigned);
  }
}

}  // namespace graphtap
