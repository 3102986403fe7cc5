#pragma once

#include <atomic>
#include <deque>

#include "daemon/serving/reply_queue.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// Holds a job's requests until a worker is free, has a RequestRunner run them there, and hands them
// to a ReplyQueue. Thread-safe.
//
// Invariants:
// - Every request that is submitted or refused gets exactly one reply.
// - While a request waits, a worker is on its way to it: the task has been woken or has an alarm,
//   or a wake-up has been posted to the event loop.
// - `unanswered_` counts the requests that have no reply yet, and the posted wake-ups.
class RequestQueue {
 public:
  // `context` must outlive the queue. Up to `workers` steps run at once.
  RequestQueue(JobContext* context, int workers);

  // Neither of these waits. A request that finds the queue full is refused.
  void Submit(std::unique_ptr<Request> request) ABSL_LOCKS_EXCLUDED(mutex_);
  void Refuse(std::unique_ptr<Request> request, const absl::Status& reason);

  // Fails the running and waiting requests, and all later ones.
  void Cancel() { cancelled_ = true; }

  // Returns whether every request was answered in time. Only then may the queue be destroyed.
  bool AwaitIdle(absl::Duration timeout) { return unanswered_.AwaitZero(timeout); }

  size_t queued() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  // What the last request cost. Waking a thread costs more than a small model's whole step, so
  // while requests are cheap, many of them share a wake-up.
  enum class Load : uint8_t {
    kCostly,           // Each request wakes a worker at once.
    kCheap,            // The next request posts a wake-up to the event loop.
    kCheapWakePosted,  // Requests share the wake-up that has been posted.
  };

  // What a worker does next.
  struct Assignment {
    Requests requests;  // If there are none, its turn ends.
    ReplyQueue::Sender sender = ReplyQueue::Sender::kReplyTask;
    absl::Duration wake_at;  // When another worker is needed, for the requests that still wait.
  };

  absl::Duration TimeToRunFirst() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Duration TimeToWakeWorker(absl::Duration now) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Assignment Assign(absl::Duration now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void WakeWorker(absl::Duration wake_at, absl::Duration now) ABSL_LOCKS_EXCLUDED(mutex_);
  void OnPostedWake() ABSL_LOCKS_EXCLUDED(mutex_);
  void RunTurn() ABSL_LOCKS_EXCLUDED(mutex_);

  JobContext& context_;
  std::atomic<bool> cancelled_ = false;
  PendingCount unanswered_;
  ReplyQueue replies_;

  mutable Mutex mutex_;
  std::deque<std::unique_ptr<Request>> waiting_ ABSL_GUARDED_BY(mutex_);
  int busy_workers_ ABSL_GUARDED_BY(mutex_) = 0;
  Load load_ ABSL_GUARDED_BY(mutex_) = Load::kCostly;

  Scheduler::Task task_;
};

}  // namespace graphtap
