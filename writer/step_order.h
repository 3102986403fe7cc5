#pragma once

#include <map>
#include <optional>
#include <string>

#include "graphtap/base/mutex.h"
#include "writer/event_encoding.h"
#include "writer/queue/write_queue.h"

namespace graphtap {

// Numbers the steps, and shows them to TensorBoard in that order, whichever finishes first. That is
// needed because TensorBoard drops a tag's later points when its step decreases. Thread-safe.
class StepOrder {
 public:
  // Finished steps wait for a slow earlier one up to these limits. Then they go ahead, and
  // TensorBoard never sees the slow one.
  static constexpr size_t kMaxWaitingSteps = 1024;
  static constexpr size_t kMaxWaitingBytes = size_t{8} << 20;

  StepOrder(WriteQueue* queue, int64_t first_step)
      : queue_(*queue), first_step_(first_step), next_step_(first_step), due_step_(first_step) {}

  // Returns the number of a new step.
  int64_t Begin() ABSL_LOCKS_EXCLUDED(mutex_);

  // Queues a step's values at once, and its mirror when all earlier steps have finished. Call it
  // once for each Begin(). `mirror` and `summary` are serialized Summaries, and may be empty.
  absl::Status Finish(EventStamp stamp, absl::string_view mirror, absl::string_view summary)
      ABSL_LOCKS_EXCLUDED(mutex_);

  int64_t next_step() const ABSL_LOCKS_EXCLUDED(mutex_);

  // Returns the last number that Begin() gave, if it has been called.
  std::optional<int64_t> last_begun() const ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  struct Waiting {
    EventStamp stamp;
    std::string mirror;
  };

  void WriteMirror(EventStamp stamp, absl::string_view mirror)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  WriteQueue& queue_;
  const int64_t first_step_;

  mutable Mutex mutex_;  // Held during calls to the queue, which keeps the mirrors in order.
  int64_t next_step_ ABSL_GUARDED_BY(mutex_);
  int64_t due_step_ ABSL_GUARDED_BY(mutex_);  // The next step that TensorBoard is to see.
  std::map<int64_t, Waiting> waiting_ ABSL_GUARDED_BY(mutex_);  // Finished steps after `due_step_`.
  size_t waiting_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string scratch_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace graphtap
