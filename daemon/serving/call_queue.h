#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "daemon/serving/call.h"
#include "daemon/work/context.h"

namespace graphtap {

class CallRunner;

// Takes a job's calls from the event loop to the workers, and answers each once its record is as
// durable as the config says. That wait has a lane of its own, so no step waits for the disk, and
// the calls that end during one write share the next. Thread-safe.
class CallQueue {
 public:
  // `context` must outlive this. Up to `workers` steps run at once.
  CallQueue(JobContext* context, int workers, uint64_t max_body_bytes);

  // None of these waits. A call that finds the queue full is refused. One that is likely to be
  // quick may stay in the queue until Rouse().
  void Submit(std::unique_ptr<Call> call);
  void Refuse(std::unique_ptr<Call> call, const absl::Status& reason);
  void Rouse();

  // Fails the running and waiting calls, and all later ones.
  void Cancel() { cancelled_ = true; }

  // Returns whether every call was answered in time.
  bool AwaitIdle(absl::Duration timeout);

  size_t queued() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void CallWorker(Lock& lock);
  Calls Take(Lock& lock);
  void RunSteps();
  void Finish(std::unique_ptr<Call> call, const Receipt& receipt);
  void SendReplies();
  void Reply(std::span<std::unique_ptr<Call>> calls);
  CallRunner MakeRunner();

  JobContext& context_;
  const uint64_t max_body_bytes_;
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::condition_variable idle_;
  std::deque<std::unique_ptr<Call>> waiting_;
  Calls refused_;
  Calls finished_;
  Receipt receipt_;  // For `finished_`.
  size_t unanswered_ = 0;
  int busy_workers_ = 0;
  bool is_gathering_ = false;  // A worker is waiting for a batch to fill.
  bool are_calls_cheap_ = false;
  bool are_replies_held_ = false;  // Nobody has been woken for `finished_`.

  Scheduler::Lane replies_;
  Scheduler::Lane steps_;
};

}  // namespace graphtap
