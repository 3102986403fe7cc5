#pragma once

#include <deque>
#include <optional>

#include "daemon/data/batcher.h"
#include "daemon/stepping/feed_thread.h"
#include "daemon/versions/checkpoints.h"
#include "daemon/versions/stream_plans.h"
#include "daemon/work/job_context.h"
#include "graphtap/base/mutex.h"
#include "recorder/held_events.h"

namespace graphtap {

// Makes batches on a thread of its own, up to `prefetch` ahead of the steps. If the graph has an
// enqueue op, the thread feeds each batch to that op, and the batch that a step takes has no feeds.
class Infeed {
 public:
  // The pointers must outlive this. `on_progress` is called whenever Take() may have more to say.
  Infeed(const JobConfig* job, const Model* model, const StreamPlans* plans,
         const JobProgress& start, JobContext* context, FirstError* error,
         std::function<void()> on_progress);

  // Returns the next batch, or nothing if it is not ready. Only one thread at a time may call this.
  std::optional<FeedBatch> Take();

  bool is_exhausted();

  // Passes on what the enqueue op has said since the last call.
  void Replay(Listener& listener);

 private:
  absl::StatusOr<bool> Iterate();
  void OnBadRow(const std::string& text);
  void Grant(int64_t batches);

  const Model& model_;
  const StreamPlans& plans_;
  JobContext& context_;
  const std::function<void()> on_progress_;
  int64_t ungranted_;  // This keeps it from reading past the job's last step.
  std::optional<Batcher> batcher_;

  Mutex mutex_;
  std::deque<FeedBatch> ready_ ABSL_GUARDED_BY(mutex_);
  std::vector<HeldEvents> enqueue_events_ ABSL_GUARDED_BY(mutex_);
  FeedThread thread_;
};

}  // namespace graphtap
