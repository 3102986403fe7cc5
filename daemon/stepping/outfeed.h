#pragma once

#include <deque>
#include <memory>

#include "daemon/stepping/feed_thread.h"
#include "daemon/versions/stream_plans.h"
#include "daemon/work/job_context.h"
#include "graphtap/base/mutex.h"
#include "recorder/step_recorder.h"

namespace graphtap {

// Records the results of steps on a thread of its own, so that the next step need not wait for
// histograms or the disk. If the graph has a dequeue op, it runs that once for each step too.
class Outfeed {
 public:
  // The pointers must outlive this. `on_progress` is called whenever the backlog has shrunk.
  Outfeed(const JobConfig* job, const Model* model, const StreamPlans* plans, JobContext* context,
          FirstError* error, std::function<void()> on_progress);

  // Records the steps that are left, without their dequeue.
  ~Outfeed();

  // Takes over a step that has succeeded, and ends it.
  void Put(std::unique_ptr<StepRecorder> step, std::vector<Tensor> fetched);

  bool is_full() const { return thread_.backlog() >= kMaxBacklog; }
  bool is_drained() const { return thread_.backlog() == 0; }

  // Whether every step has been recorded, and no dequeue has failed.
  bool has_done_all() const { return is_drained() && !thread_.has_ended(); }

 private:
  static constexpr int64_t kMaxBacklog = 16;

  struct Result {
    std::unique_ptr<StepRecorder> step;
    std::vector<Tensor> fetched;
  };

  absl::StatusOr<bool> Iterate();

  const JobConfig& job_;
  const Model& model_;
  const StreamPlans& plans_;
  JobContext& context_;
  Mutex mutex_;
  std::deque<Result> results_ ABSL_GUARDED_BY(mutex_);
  Receipt unacknowledged_;  // Only the thread uses this, until it has stopped.
  FeedThread thread_;
};

}  // namespace graphtap
