// An annotated std::shared_mutex. Many steps look words up in one table at once, and with a plain
// Mutex they would take turns.
#pragma once

#include <shared_mutex>

#include <absl/base/thread_annotations.h>

namespace graphtap {

class ABSL_LOCKABLE SharedMutex {
 private:
  friend class ReaderLock;
  friend class WriterLock;

  std::shared_mutex mutex_;
};

// Holds the mutex together with other readers until the end of the scope.
class ABSL_SCOPED_LOCKABLE ReaderLock {
 public:
  explicit ReaderLock(SharedMutex& mutex) ABSL_SHARED_LOCK_FUNCTION(mutex) : mutex_(mutex.mutex_) {
    mutex_.lock_shared();
  }
  ReaderLock(const ReaderLock&) = delete;
  ~ReaderLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock_shared(); }

 private:
  std::shared_mutex& mutex_;
};

// Holds the mutex alone until the end of the scope.
class ABSL_SCOPED_LOCKABLE WriterLock {
 public:
  explicit WriterLock(SharedMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex.mutex_) {
    mutex_.lock();
  }
  WriterLock(const WriterLock&) = delete;
  ~WriterLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  std::shared_mutex& mutex_;
};

}  // namespace graphtap
