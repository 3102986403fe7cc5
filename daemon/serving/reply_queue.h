#pragma once

#include "daemon/serving/request_runner.h"
#include "daemon/work/pending_count.h"
#include "graphtap/base/mutex.h"

namespace graphtap {

// How long work may wait for a busy worker before another thread is woken for it. That worker's
// next request may turn out to be a slow one, which must not hold up the rest.
inline constexpr absl::Duration kMaxWaitForBusyWorker = absl::Milliseconds(5);

// Sends each request's reply once its record is as durable as the config says. The wait for the
// disk is in a task of its own, so no step waits for it, and all the requests that finish during
// one write share the next. Thread-safe.
class ReplyQueue {
 public:
  // Who waits for the disk and sends the replies.
  enum class Sender : uint8_t {
    kReplyTask,
    kCallingWorker,  // It has more quick requests to run, and will then call SendHeld().
  };

  // Both must outlive the queue. Each reply is subtracted from `unanswered`.
  ReplyQueue(JobContext* context, PendingCount* unanswered);

  // Neither of these waits for the disk.
  void Add(FinishedRequests finished, Sender sender) ABSL_LOCKS_EXCLUDED(mutex_);
  void AddRefused(std::unique_ptr<Request> request) ABSL_LOCKS_EXCLUDED(mutex_);

  // Sends the replies that were left to a worker, if there still are any.
  void SendHeld() ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  enum class State : uint8_t {
    kEmpty,      // `finished_` has no request.
    kHeld,       // A worker will send them. In case it is slow, the task has an alarm.
    kScheduled,  // The task has been woken for them.
  };

  void SendAll() ABSL_LOCKS_EXCLUDED(mutex_);
  void Send(Requests requests);

  JobContext& context_;
  PendingCount& unanswered_;

  Mutex mutex_;
  State state_ ABSL_GUARDED_BY(mutex_) = State::kEmpty;
  FinishedRequests finished_ ABSL_GUARDED_BY(mutex_);

  // These have no record yet. The task has been woken for them.
  Requests refused_ ABSL_GUARDED_BY(mutex_);

  Scheduler::Task task_;
};

}  // namespace graphtap
