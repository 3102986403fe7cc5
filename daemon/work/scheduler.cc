#include "daemon/work/scheduler.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>

#include "base/shortage.h"
#include "graphtap/base/clock.h"

namespace graphtap {

Scheduler::Scheduler(size_t max_threads)
    : max_threads_(max_threads), timekeeper_(&Scheduler::KeepTime, this) {}

Scheduler::~Scheduler() {
  Lock lock(mutex_);
  is_ending_ = true;
  lock.unlock();
  alarms_changed_.notify_one();
  timekeeper_.join();
  for (Worker& worker : workers_) {
    worker.wake.notify_one();
    worker.thread.join();
  }
}

void Scheduler::Ask(Lane& lane) {
  if (!lane.is_closed_ && !std::exchange(lane.is_asking_, true)) asking_.push_back(&lane);
}

std::deque<Scheduler::Lane*>::iterator Scheduler::FindNext() {
  return std::ranges::find_if(asking_, [&](const Lane* lane) {
    return lane->turns_ < lane->width_ &&
           turns_ < (lane->turns_ == 0 ? max_threads_ : max_threads_ / 2);
  });
}

// Returns whether there is now an idle worker. If not, the timekeeper soon tries again.
bool Scheduler::AddWorker() {
  if (is_short_of_threads_) return false;
  Worker& worker = workers_.emplace_back();
  if (StartThread(worker.thread, [this, &worker] { Work(worker); }).ok()) {
    idle_.push_back(&worker);
    return true;
  }
  workers_.pop_back();
  is_short_of_threads_ = true;
  alarms_changed_.notify_one();
  return false;
}

// Unlocks before it wakes anyone, or they would wake only to wait for the lock.
void Scheduler::Dispatch(Lock& lock) {
  absl::InlinedVector<Worker*, 2> chosen;
  for (auto next = FindNext(); next != asking_.end() && (!idle_.empty() || AddWorker());
       next = FindNext()) {
    Lane* const lane = *next;
    asking_.erase(next);
    lane->is_asking_ = false;
    ++lane->turns_;
    ++turns_;
    chosen.push_back(idle_.back());
    chosen.back()->lane = lane;
    idle_.pop_back();
  }
  lock.unlock();
  for (Worker* const worker : chosen) worker->wake.notify_one();
}

void Scheduler::Work(Worker& worker) {
  while (true) {
    Lock lock(mutex_);
    worker.wake.wait(lock, [&] { return worker.lane != nullptr || is_ending_; });
    if (worker.lane == nullptr) return;
    Lane& lane = *std::exchange(worker.lane, nullptr);
    lock.unlock();
    lane.turn_();
    lock.lock();
    --lane.turns_;
    --turns_;
    if (lane.is_closed_) turn_ended_.notify_all();
    idle_.push_back(&worker);
    Dispatch(lock);
  }
}

void Scheduler::KeepTime() {
  for (Lock lock(mutex_); !is_ending_;) {
    constexpr absl::Duration kBetweenTriesForAThread = absl::Milliseconds(100);
    const absl::Duration wait = alarms_.empty() ? absl::InfiniteDuration()
                                                : alarms_.begin()->first - SystemClock().Elapsed();
    if (wait > absl::ZeroDuration()) {
      const absl::Duration longest =
          is_short_of_threads_ ? kBetweenTriesForAThread : absl::Hours(1);
      alarms_changed_.wait_for(lock, absl::ToChronoNanoseconds(std::min(wait, longest)));
      if (!is_short_of_threads_ || is_ending_) continue;
      is_short_of_threads_ = false;
      Dispatch(lock);
      lock.lock();
      continue;
    }
    Lane& lane = *alarms_.extract(alarms_.begin()).value().second;
    lane.alarm_ = absl::InfiniteDuration();
    Ask(lane);
    Dispatch(lock);
    lock.lock();
  }
}

void Scheduler::Lane::Wake() {
  Lock lock(scheduler_.mutex_);
  if (is_asking_) return;
  scheduler_.Ask(*this);
  scheduler_.Dispatch(lock);
}

void Scheduler::Lane::WakeAt(absl::Duration time) {
  const Lock lock(scheduler_.mutex_);
  if (is_closed_ || time >= alarm_) return;
  auto& alarms = scheduler_.alarms_;
  alarms.erase({std::exchange(alarm_, time), this});
  alarms.emplace(time, this);
  if (alarms.begin()->second == this) scheduler_.alarms_changed_.notify_one();
}

void Scheduler::Lane::Close() {
  Lock lock(scheduler_.mutex_);
  is_closed_ = true;
  scheduler_.alarms_.erase({alarm_, this});
  std::erase(scheduler_.asking_, this);
  scheduler_.turn_ended_.wait(lock, [&] { return turns_ == 0; });
}

}  // namespace graphtap
