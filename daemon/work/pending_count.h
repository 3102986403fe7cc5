#pragma once

#include <atomic>

#include "graphtap/base/mutex.h"

namespace graphtap {

// Counts work that has begun and not ended, so that its owner can wait for all of it. Thread-safe.
class PendingCount {
 public:
  void Add() { ++count_; }

  // The owner may be destroyed as soon as this brings the count to zero, so the count falls under
  // the mutex that AwaitZero() takes.
  void Subtract(size_t count) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    count_ -= count;
    if (count_ == 0) is_zero_.SignalAll();
  }

  // Returns false if there is still pending work after `timeout`.
  bool AwaitZero(absl::Duration timeout) ABSL_LOCKS_EXCLUDED(mutex_) {
    const MutexLock lock(mutex_);
    while (count_ > 0) {
      if (!is_zero_.WaitFor(mutex_, timeout)) break;
    }
    return count_ == 0;
  }

 private:
  Mutex mutex_;
  CondVar is_zero_;
  std::atomic<size_t> count_ = 0;
};

}  // namespace graphtap
