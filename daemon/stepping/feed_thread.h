#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "daemon/stepping/first_error.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// A thread that runs as many iterations as it is granted, until it is told to stop. Thread-safe.
class FeedThread {
 public:
  struct Options {
    std::string name;
    absl::Duration delay;                           // The wait before the first iteration.
    std::function<absl::StatusOr<bool>()> iterate;  // Returns whether there can be another.
    std::function<void()> on_progress;              // Called after each iteration.
  };

  // `error` must outlive the thread.
  FeedThread(Options options, FirstError* error);
  ~FeedThread() { Stop(); }

  void Grant(int64_t iterations);

  // Lets the running iteration end, and waits for that.
  void Stop();

  // Sleeps, for an iteration that has to wait. Returns false, at once, if it is time to stop.
  bool Pause(absl::Duration duration);

  const std::atomic<bool>& is_stopping() const { return is_stopping_; }
  bool has_ended() const { return has_ended_; }

  // Iterations that were granted, and are not yet done.
  int64_t backlog() const { return backlog_; }

 private:
  bool AwaitGrant();
  void Work();

  const Options options_;
  FirstError& error_;

  // Any thread may read the atomics. What the thread waits for is changed under the mutex, so that
  // it cannot miss a signal.
  Mutex mutex_;
  CondVar changed_;
  std::atomic<int64_t> backlog_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_ended_ = false;
  std::thread thread_;
};

}  // namespace graphtap
