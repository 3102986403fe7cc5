// The standard library's locks, with the annotations that let Clang check them (-Wthread-safety).
// absl::Mutex has those too, but ThreadSanitizer cannot see into a distribution's build of it.
#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include <absl/base/thread_annotations.h>
#include <absl/time/time.h>

// Clang follows a scoped release only if it is marked exclusive, which ABSL_UNLOCK_FUNCTION is not.
#ifdef __clang__
#define GRAPHTAP_RELEASES(...) __attribute__((release_capability(__VA_ARGS__)))
#else
#define GRAPHTAP_RELEASES(...)
#endif

namespace graphtap {

// Mark each field that it protects ABSL_GUARDED_BY, and each function that needs it held
// ABSL_EXCLUSIVE_LOCKS_REQUIRED. The methods have the standard's names, so std::lock_guard works.
class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return mutex_.try_lock(); }

  // Tells Clang that the mutex is held where it cannot see so, as in a lambda. Checks nothing.
  void AssumeHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  friend class CondVar;

  std::mutex mutex_;
};

// Holds a mutex until the end of the scope.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.lock();
  }
  MutexLock(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

// Releases a mutex that is held, and takes it again at the end of the scope.
class ABSL_SCOPED_LOCKABLE MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) GRAPHTAP_RELEASES(mutex) : mutex_(mutex) { mutex_.unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  ~MutexUnlock() GRAPHTAP_RELEASES() { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

// A wait may end with no signal, so call it in a loop that tests the condition. There is no form
// that takes the condition as a lambda, because Clang could not check what the lambda reads.
class CondVar {
 public:
  void Wait(Mutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    condition_.wait(lock);
    lock.release();
  }

  // Returns false if the time ran out. `timeout` may be negative or infinite.
  bool WaitFor(Mutex& mutex, absl::Duration timeout) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    // The standard library adds the timeout to the time of day, which a longer one would overflow.
    constexpr absl::Duration kLongest = absl::Hours(24 * 365 * 100);
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status status = condition_.wait_for(
        lock, absl::ToChronoNanoseconds(std::clamp(timeout, absl::ZeroDuration(), kLongest)));
    lock.release();
    return status == std::cv_status::no_timeout;
  }

  void Signal() { condition_.notify_one(); }
  void SignalAll() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

}  // namespace graphtap
