#pragma once

#include <atomic>

#include "base/status.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// The error that ends a job. Other errors follow from it as the job's threads are stopped, and
// would only hide it. Thread-safe.
class FirstError {
 public:
  // Does nothing if `error` is OK, or is not the first.
  void Report(absl::string_view source, const absl::Status& error) {
    const MutexLock lock(mutex_);
    status_.Update(Within(source, error));
    has_happened_ = !status_.ok();
  }

  // The error, as "SOURCE: message".
  absl::Status status() const {
    const MutexLock lock(mutex_);
    return status_;
  }

  // The first error sets this flag, which cancels whatever the job is running.
  const std::atomic<bool>& has_happened() const { return has_happened_; }

 private:
  mutable Mutex mutex_;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_happened_ = false;
};

}  // namespace graphtap
