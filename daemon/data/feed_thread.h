#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace graphtap {

// The error that ends a job. Others follow from it as the threads are stopped, and would only hide
// it. Thread-safe.
class FirstError {
 public:
  void Report(absl::string_view source, const absl::Status& error);

  // "SOURCE: message".
  absl::Status status() const;

  // Set by the first error. Whatever the job runs is cancelled by it.
  const std::atomic<bool>& has_happened() const { return has_happened_; }

 private:
  mutable std::mutex mutex_;
  absl::Status status_;
  std::atomic<bool> has_happened_ = false;
};

// A thread that runs as many iterations as it is granted, until it is told to stop. Thread-safe.
class FeedThread {
 public:
  struct Options {
    std::string name;
    absl::Duration delay;                           // Before the first iteration.
    std::function<absl::StatusOr<bool>()> iterate;  // Returns whether there can be another.
    std::function<void()> on_progress;              // After each iteration.
  };

  // `error` must outlive the thread.
  FeedThread(Options options, FirstError* error);
  ~FeedThread() { Stop(); }

  void Grant(int64_t iterations);

  // Lets the running iteration end, and waits for that.
  void Stop();

  // For an iteration that has to wait. Returns false, at once, if it is time to stop.
  bool Pause(absl::Duration duration);

  const std::atomic<bool>& is_stopping() const { return is_stopping_; }
  bool has_ended() const { return has_ended_; }

  // Iterations that were granted, and are not yet done.
  int64_t backlog() const { return backlog_; }

 private:
  void Work();

  const Options options_;
  FirstError& error_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int64_t> backlog_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_ended_ = false;
  std::thread thread_;
};

}  // namespace graphtap
